"""`custom_partitioning` with callbacks only.

Before JAX 0.7 the compiler itself calls them, so those releases check what is expected here.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from packaging.version import Version

import compat

MESH = Mesh(np.reshape(jax.devices(), (4, 2)), ("d", "m"))
X = np.arange(64, dtype="float32").reshape(8, 8)


@pytest.fixture(scope="module", autouse=True)
def as_old_jax():
    with compat.install("0.4.10"):
        yield


def on(*entries):
    return NamedSharding(MESH, P(*entries))


def put(x, *entries):
    return jax.device_put(x, on(*entries))


def block(x):
    return x.addressable_data(0).shape


def by_rows(function, seen=None, **callbacks):
    """Rows stay split as the operand's are. `seen` gets the shape that a device works on."""

    def lower(x):
        if seen is not None:
            seen.append(x.shape)
        return function(x)

    def infer(mesh, operands, result):
        return NamedSharding(mesh, P(operands[0].sharding.spec[0], None))

    def partition(mesh, operands, result):
        return mesh, lower, result.sharding, (NamedSharding(mesh, P(result.sharding.spec[0])),)

    partitioned = custom_partitioning(lambda x: function(x))
    partitioned.def_partition(partition, infer, **callbacks)
    return partitioned


def running_total(x):
    return jnp.cumsum(x, -1)


@pytest.mark.parametrize(
    "entries, expected", [(("d", "m"), (2, 8)), (("m",), (4, 8)), ((("d", "m"),), (1, 8))]
)
def test_result_is_split_as_inferred(entries, expected):
    seen = []
    result = jax.jit(by_rows(running_total, seen))(put(X, *entries))
    np.testing.assert_array_equal(result, X.cumsum(-1))
    assert block(result) == seen[-1] == expected


def test_split_reaches_the_next_call_without_communication():
    twice = jax.jit(lambda x: by_rows(running_total)(by_rows(running_total)(x + 1) * 2))
    compiled = twice.lower(put(X, "d")).compile()
    assert "all-" not in compiled.as_text()
    np.testing.assert_array_equal(compiled(put(X, "d")), ((X + 1).cumsum(-1) * 2).cumsum(-1))


def test_eager_and_one_device():
    for function in (by_rows(running_total), jax.jit(by_rows(running_total))):
        np.testing.assert_array_equal(function(X), X.cumsum(-1))


@pytest.mark.parametrize("rows", [4, 16])
def test_dimensions_of_different_sizes(rows):
    resize = (lambda x: x[::2]) if rows == 4 else (lambda x: x.repeat(2, 0))
    result = jax.jit(by_rows(resize))(put(X, "d"))
    np.testing.assert_array_equal(result, resize(X))
    assert block(result) == (rows // 4, 8)


def test_split_that_no_operand_has():
    partitioned = custom_partitioning(lambda x: -x)
    columns = lambda mesh: NamedSharding(mesh, P(None, "m"))
    partitioned.def_partition(
        partition=lambda mesh, *_: (mesh, jnp.negative, columns(mesh), (columns(mesh),)),
        infer_sharding_from_operands=lambda mesh, *_: columns(mesh),
    )
    result = jax.jit(partitioned)(put(X))
    np.testing.assert_array_equal(result, -X)
    assert block(result) == (8, 4)


def test_static_argument_collective_and_several_results():
    @functools.partial(custom_partitioning, static_argnums=(1,))
    def product(x, scale, y):
        return {"product": scale * x @ y, "total": y.sum()}

    def infer(scale, mesh, operands, result):
        x, y = (operand.sharding.spec for operand in operands)
        assert x[1] == y[0]
        return {"product": NamedSharding(mesh, P(x[0], y[1])), "total": NamedSharding(mesh, P())}

    def partition(scale, mesh, operands, result):
        lower = lambda x, y: jax.lax.psum(product.fun(x, scale, y), operands[0].sharding.spec[1])
        return mesh, lower, *jax.tree.map(lambda x: x.sharding, (result, operands))

    product.def_partition(infer_sharding_from_operands=infer, partition=partition)
    result = jax.jit(lambda x, y: product(x, 3, y=y))(put(X, "d", "m"), put(X, "m"))
    np.testing.assert_array_equal(result["product"], 3 * X @ X)
    assert result["total"] == X.sum() and block(result["product"]) == (2, 8)


def test_callback_that_insists_on_operands_split_alike():
    def infer(mesh, operands, result):
        assert operands[0].sharding == operands[1].sharding
        return operands[0].sharding

    add = custom_partitioning(lambda x, y: x + y)
    add.def_partition(lambda mesh, _, z: (mesh, jnp.add, z.sharding, (z.sharding,) * 2), infer)
    assert block(jax.jit(add)(put(X, "d", "m"), put(X, "d", "m"))) == (2, 4)


@pytest.mark.parametrize("accepts, expected", [(True, (2, 8)), (False, (8, 8))])
def test_sharding_of_a_user(accepts, expected):
    def propagate(mesh, user):
        return NamedSharding(mesh, P(user.sharding.spec[0] if accepts else None))

    seen = []
    partitioned = by_rows(running_total, seen, propagate_user_sharding=propagate)
    result = jax.jit(lambda x, y: partitioned(x) + y)(put(X), put(X, "d", "m"))
    np.testing.assert_array_equal(result, X.cumsum(-1) + X)
    assert seen[-1] == expected


def test_custom_vjp():
    seen = []
    total = jax.custom_vjp(lambda x: by_rows(running_total)(x))
    backward = by_rows(lambda g: running_total(g[:, ::-1])[:, ::-1], seen)
    total.defvjp(lambda x: (total(x), None), lambda _, g: (backward(g),))
    gradient = jax.jit(jax.grad(lambda x: (total(x) ** 2).sum()))(put(X, "d"))
    np.testing.assert_array_equal(gradient, 2 * X.cumsum(-1)[:, ::-1].cumsum(-1)[:, ::-1])
    assert block(gradient) == seen[-1] == (2, 8)


def test_inside_pjit_and_a_loop():
    seen = []
    partitioned = by_rows(running_total, seen)
    twice = lambda x: jax.lax.fori_loop(0, 2, lambda _, x: partitioned(x), x)
    with compat.Mesh(MESH.devices, MESH.axis_names):
        result = compat.pjit(twice, P("d"), P("d"))(X)
    np.testing.assert_array_equal(result, X.cumsum(-1).cumsum(-1))
    assert seen[-1] == (2, 8)


def test_positional_shardings():
    def infer(mesh, operands, result):
        return operands[0].sharding.replicate(1)

    def partition(mesh, operands, result):
        return (
            mesh,
            running_total,
            infer(mesh, operands, result),
            (infer(mesh, operands, result),),
        )

    partitioned = custom_partitioning(running_total)
    partitioned.def_partition(partition, infer, decode_shardings=False)
    result = jax.jit(partitioned)(put(X, "d", "m"))
    np.testing.assert_array_equal(result, X.cumsum(-1))
    assert block(result) == (2, 8)


def test_lowered_function_gets_leaves():
    add = custom_partitioning(lambda pair: pair[0] + pair[1])
    add.def_partition(
        lambda mesh, _, z: (mesh, lambda x, y: x + y, z.sharding, ((z.sharding, z.sharding),)),
        lambda mesh, operands, _: operands[0][0].sharding,
    )
    np.testing.assert_array_equal(jax.jit(add)((put(X, "d"), put(X, "d"))), 2 * X)


def callbacks_of_0_4_13():
    return {
        "partition": lambda operands, result: (running_total, result.sharding, (result.sharding,)),
        "infer_sharding_from_operands": lambda operands, _: on(operands[0].sharding.spec[0]),
    }


def callbacks_of_0_4_10():
    return {
        "partition": lambda shapes, given, shape, chosen: (running_total, chosen, [chosen]),
        "infer_sharding_from_operands": lambda shapes, given, shape: on(given[0].spec[0]),
        "propagate_user_sharding": lambda sharding, shape: sharding,
    }


@pytest.mark.parametrize("callbacks", [callbacks_of_0_4_13, callbacks_of_0_4_10])
def test_callbacks_that_take_no_mesh(callbacks):
    partitioned = custom_partitioning(running_total)
    partitioned.def_partition(**callbacks())
    result = jax.jit(partitioned)(put(X, "d", "m"))
    np.testing.assert_array_equal(result, X.cumsum(-1))
    assert block(result) == (2, 8)


@pytest.mark.skipif(Version(jax.__version__) < Version("0.7"), reason="the compiler honours it")
def test_callback_that_no_rule_describes_is_refused():
    def infer(mesh, operands, result):
        return operands[0].sharding if all(operands[0].sharding.spec) else on()

    partitioned = custom_partitioning(lambda x: -x)
    partitioned.def_partition(lambda mesh, _, z: (mesh, jnp.negative, on(), (on(),)), infer)
    with pytest.raises(Exception, match="cannot turn the infer_sharding_from_operands"):
        jax.jit(partitioned)(put(X, "d", "m"))
