import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import NamedSharding
from maps.support import I, assert_close, make_mesh, rand

import compat
from compat import AUTO, FROM_GDA, JAXTypeError, pjit, with_sharding_constraint, xmap
from compat import PartitionSpec as P


@pytest.fixture
def mesh():
    with make_mesh(x=2, y=4) as entered:
        yield entered


def shard_shape(array):
    return array.addressable_shards[0].data.shape


def head(n, x):
    return x[:n]


@pytest.mark.parametrize(
    "make",
    [
        lambda: pjit(head, (P("x"),), P("y"), 0, 1),
        lambda: pjit(head, [P("x")], P("y"), (0,), None, (1,), False),
        lambda: pjit(head, P("x"), P("y"), None, "n", (), "x", False),
        lambda: pjit(head, P("x"), P("y"), (), ("n",), donate_argnums=1),
        lambda: pjit(
            fun=head,
            in_axis_resources=P("x"),
            out_axis_resources=P("y"),
            static_argnums=[-2],
            donate_argnums=[1],
        ),
        lambda: pjit(
            head,
            in_shardings=P("x"),
            out_shardings=P("y"),
            static_argnames="n",
            donate_argnames="x",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Some donated buffers")
def test_the_signature_of_every_era(mesh, make):
    mapped, x = make(), rand(8)
    for n in (4, 8):
        result = mapped(n, x)
        assert_close(result, x[:n])
        assert shard_shape(result) == (n // 4,)
    assert [argument.donated for argument in mapped.explain(4, x).arguments] == [True]


def test_static_arguments_of_equal_value_and_other_type(mesh):
    mapped = pjit(lambda kind, x: x * kind, P("x"), None, static_argnums=0)
    assert [mapped(kind, np.arange(2)).dtype for kind in (1, 1.0)] == [np.int32, np.float32]


def test_the_mesh_is_looked_up_at_each_call():
    mapped, x = pjit(jnp.sin, P("x"), P("x")), rand(8)
    for size in (2, 2, 2, 8, 4):
        with make_mesh(x=size):
            x = mapped(x)
        assert shard_shape(x) == (8 // size,)


def test_none_means_replicated_and_omission_means_inferred(mesh):
    x = rand(8, 4)
    assert pjit(jnp.sin, P("y"), None)(x).sharding.is_fully_replicated
    sharded = pjit(jnp.sin, P("y"))(x)
    assert shard_shape(sharded) == (2, 4)
    assert shard_shape(pjit(jnp.sin)(sharded)) == (2, 4)
    assert pjit(jnp.sin, None)(sharded).sharding.is_fully_replicated


def test_auto_with_nothing_to_go_by_stays_on_the_mesh(mesh):
    mapped, x = pjit(jnp.sin, AUTO, AUTO), rand(8, 4)
    for abstract in (jax.ShapeDtypeStruct, jax.core.ShapedArray):
        compiled = mapped.lower(abstract(x.shape, x.dtype)).compile()
        assert compiled.input_shardings[0][0].mesh == compiled.output_shardings.mesh == mesh
        assert_close(compiled(x), np.sin(x))
    assert mapped(x).devices() == set(mesh.devices.flat)
    assert shard_shape(mapped(jax.device_put(x, NamedSharding(mesh, P("y"))))) == (2, 4)
    constrained = pjit(lambda v: with_sharding_constraint(v + 1, P("y")), AUTO, AUTO)
    (chosen,), _ = constrained.lower(x).compile().input_shardings
    assert chosen.shard_shape(x.shape) == (2, 4)


def test_input_shardings_has_the_form_of_the_old_release(mesh):
    compiled = pjit(jnp.add, P("x"), None).lower(rand(8), rand(8)).compile()
    both = (NamedSharding(mesh.native, P("x")),) * 2
    assert compiled.input_shardings == (both, {})
    for version, expected in (("0.3.17", both), ("0.3.22", (both, {}))):
        with compat.install(version):
            assert compiled.input_shardings == expected


def test_a_global_device_array_result_has_no_trailing_none(mesh):
    """As on JAX 0.3.17."""
    with compat.install("0.3.17"):
        jax.config.update("jax_parallel_functions_output_gda", True)
        for spec, kept in ((P(None), P()), (P("x", None), P("x")), (P(None, "x"), P(None, "x"))):
            assert pjit(jnp.sin, None, spec)(rand(8, 4)).mesh_axes == kept


def test_without_a_mesh_it_is_jit():
    assert_close(pjit(jnp.sin, None, None)(rand(3)), np.sin(rand(3)))
    assert_close(pjit(lambda x, *, y: x + y)(1.0, y=2.0), 3.0)
    sharding = NamedSharding(make_mesh(x=4), P("x"))
    assert shard_shape(pjit(jnp.sin, sharding, sharding)(rand(8))) == (2,)


def test_a_list_in_a_spec_is_a_tuple(mesh):
    result = pjit(lambda x: x, P(["y", "x"]), P(["y", "x"]))(np.arange(8))
    held = {shard.device: int(shard.data[0]) for shard in result.addressable_shards}
    assert [held[device] for device in mesh.devices.T.flat] == list(range(8))


@pytest.mark.parametrize("declared", [(P("y"), P("x")), (P("y"), AUTO)])
def test_inputs_are_moved_from_anywhere(mesh, declared):
    x, devices = rand(8), jax.devices()
    elsewhere = NamedSharding(jax.sharding.Mesh(np.array(devices[:3:-1]), ("z",)), P("z"))
    mapped = pjit(jnp.add, declared, None)
    for place in (NamedSharding(mesh, P("y")), NamedSharding(mesh, P("x")), devices[7], elsewhere):
        assert_close(mapped(jax.device_put(x, place), jax.device_put(x, place)), 2 * x)


def test_device_and_backend():
    third = jax.devices()[3]
    assert pjit(jnp.sin, device=third)(jax.device_put(1.0, jax.devices()[1])).devices() == {third}
    assert pjit(jnp.sin, backend="cpu")(1.0).devices() == {jax.devices()[0]}


def test_from_gda_adopts_each_arguments_sharding(mesh):
    mapped = pjit(jnp.sin, FROM_GDA)
    for axis, rows in (("x", 4), ("y", 2)):
        result = mapped(jax.device_put(rand(8), NamedSharding(mesh, P(axis))))
        assert shard_shape(result) == (rows,)
    with pytest.raises(ValueError, match="FROM_GDA"):
        mapped(rand(8))


def test_auto_leaves_the_choice_to_the_compiler(mesh):
    mapped = pjit(jnp.sin, AUTO(mesh), P("y"))
    compiled = mapped.lower(jax.ShapeDtypeStruct((8,), np.float32)).compile()
    for x in (rand(8), jax.device_put(rand(8), NamedSharding(mesh, P("x")))):
        assert_close(compiled(x), np.sin(rand(8)))


def test_keep_unused(mesh):
    def parameters(**options):
        text = pjit(lambda x, y: x, None, None, **options).lower(rand(2), rand(3)).as_text()
        return "tensor<3xf32>" in text

    assert parameters(keep_unused=True)
    assert not parameters()


def test_under_transforms_and_nested(mesh):
    inner = pjit(lambda x: jnp.sin(x) * x.sum(), P("y"), P("x"))
    plain = lambda x: jnp.sin(x) * x.sum()
    x = rand(3, 8)
    inner(x[0])
    assert_close(jax.jit(inner)(x[0]), plain(x[0]))
    assert_close(jax.vmap(inner)(x), jax.vmap(plain)(x))
    assert_close(jax.hessian(lambda v: inner(v)[0])(x[0]), jax.hessian(lambda v: plain(v)[0])(x[0]))
    assert_close(pjit(lambda v: inner(inner(v)), None, P("y"))(x[0]), plain(plain(x[0])), 1e-4)
    weight = jax.device_put(x[1], NamedSharding(mesh, P(("y", "x"))))
    assert_close(*(jax.grad(lambda v, f=f: (f(v) * weight).sum())(x[0]) for f in (inner, plain)))


def test_xmap_in_pjit_and_pjit_in_xmap(mesh):
    x = rand(4, 8)
    centre = xmap(lambda v: v - lax.pmean(v, "i"), I, I, axis_resources={"i": "x"})
    assert_close(pjit(lambda v: 2 * centre(v), P("y"), P(None, "y"))(x), 2 * (x - x.mean(0)))

    def body(v):
        v = lax.with_sharding_constraint(v, NamedSharding(mesh, P("y")))
        return pjit(lambda u: with_sharding_constraint(lax.psum(u, "i"), P("x")), P("y"), None)(v)

    assert_close(xmap(body, I, {}, axis_resources={"i": "x"})(x), x.sum(0))
    with pytest.raises(JAXTypeError, match=r"mesh axis 'x'.*named axis 'i'"):
        xmap(pjit(jnp.sin, P("x"), None), I, I, axis_resources={"i": "x"})(x)


def test_constraints(mesh):
    x = rand(8, 4)
    open_ended = P(P.UNCONSTRAINED, "y")
    assert shard_shape(pjit(lambda v: with_sharding_constraint(v, open_ended), P("x"))(x)) == (4, 1)
    native = pjit(lambda v: lax.with_sharding_constraint(v, P("y")), None)
    assert shard_shape(native(x)) == (2, 4)
    eager = with_sharding_constraint({"a": x, "b": [x]}, axis_resources={"a": P("y"), "b": None})
    assert (shard_shape(eager["a"]), shard_shape(eager["b"][0])) == ((2, 4), (8, 4))
    uneven = lambda v: with_sharding_constraint(v, P("y"))
    for function in (
        uneven,
        jax.jit(uneven),
        jax.vmap(uneven),
        jax.grad(lambda v: uneven(v).sum()),
    ):
        assert function(rand(3, 3)).shape == (3, 3)


def test_a_constraint_without_a_mesh():
    assert_close(jax.jit(lambda x: with_sharding_constraint(x, P()))(rand(2)), rand(2))
    for old_type in (ValueError, RuntimeError, KeyError, NotImplementedError):
        with pytest.raises(old_type, match="no mesh is in scope"):
            with_sharding_constraint(rand(2), P("x"))


def test_lower_and_compile():
    with make_mesh(x=2):
        mapped = pjit(head, P("x"), P("x"), static_argnums=0)
        lowered = mapped.lower(4, jax.ShapeDtypeStruct((8,), np.float32))
    compiled = lowered.compile()
    assert_close(compiled(jax.device_put(rand(8), jax.devices()[5])), rand(8)[:4])
    assert lowered.in_tree == jax.tree.structure(((0,), {}))
    assert isinstance(lowered, jax.stages.Lowered)
    assert isinstance(compiled, jax.stages.Compiled)
    assert "stablehlo" in lowered.as_text("mhlo")
    assert compiled.memory_analysis().argument_size_in_bytes == 16
    for wrong in (rand(4), np.arange(8), [rand(8)]):
        with pytest.raises(TypeError, match="compiled for"):
            compiled(wrong)
