"""Specs that ask for one mesh axis twice: by themselves, with a vmap, or with an xmap.

The types of the errors, and which cases have one, are those of the real JAX 0.4.13.
"""

import jax
import jax.numpy as jnp
import pytest
from jax import lax
from jax.experimental import multihost_utils
from jax.sharding import NamedSharding
from maps.support import LAYOUTS, assert_close, make_mesh, over, rand

import compat
from compat import JAXTypeError, pjit, with_sharding_constraint, xmap
from compat import PartitionSpec as P

X = rand(8, 4, 4)
REPEATING = [P("x", "x"), P(("x", "x")), P("x", ("y", "x"))]


@pytest.fixture
def mesh():
    with make_mesh(x=2, y=2, z=2) as entered:
        yield entered


def same(x):
    return x


def old_shard_map(*args):
    from jax.experimental.shard_map import shard_map

    return shard_map(*args, check_rep=False)


OURS = {
    "pjit input": lambda mesh, spec: pjit(same, spec, None),
    "pjit result": lambda mesh, spec: pjit(same, None, {"a": spec}),
    "constraint": lambda mesh, spec: with_sharding_constraint(X, spec),
    "GlobalDeviceArray": lambda mesh, spec: compat.GlobalDeviceArray.from_callback(
        X.shape, mesh, spec, X.__getitem__
    ),
}
JAXS = {
    "NamedSharding": lambda mesh, spec: NamedSharding(mesh, spec),
    "MeshPspecSharding": lambda mesh, spec: jax.sharding.MeshPspecSharding(mesh, spec),
    "jit": lambda mesh, spec: jax.jit(same, in_shardings=spec)(X),
    "constraint": lambda mesh, spec: jax.jit(lambda x: lax.with_sharding_constraint(x, spec))(X),
    "shard_map input": lambda mesh, spec: old_shard_map(same, mesh, spec, P())(X),
    "shard_map result": lambda mesh, spec: old_shard_map(same, mesh, P(), spec)(X),
    "host-local array": lambda mesh, spec: multihost_utils.host_local_array_to_global_array(
        X, mesh, spec
    ),
}


@pytest.mark.parametrize("way", OURS)
def test_a_repeated_mesh_axis_is_a_value_error(mesh, way):
    for spec in REPEATING:
        with pytest.raises(ValueError, match=r"'x' (twice|more than once)"):
            OURS[way](mesh, spec)


@pytest.mark.parametrize("way", JAXS)
def test_a_repeated_mesh_axis_is_a_value_error_from_jax_once_installed(mesh, way):
    with compat.install("0.4.13"):
        for spec in REPEATING:
            with pytest.raises(ValueError, match="duplicate entries"):
                JAXS[way](mesh, spec)


def test_uninstall_gives_jax_its_own_error_back(mesh):
    def ancestry():
        with pytest.raises(Exception, match="duplicate entries") as raised:
            NamedSharding(mesh, P("x", "x"))
        return raised.type.__mro__

    before = ancestry()
    with compat.install("0.4.13"):
        assert ValueError in ancestry()
    assert ancestry() == before


@pytest.mark.parametrize("spec", [P("x"), P(("x", "y")), P("y", "x")])
@pytest.mark.parametrize("way", ["pjit", "constraint in pjit", "constraint"])
def test_a_spec_may_repeat_the_spmd_axis_of_a_vmap(mesh, way, spec):
    constrained = lambda x: jnp.sin(with_sharding_constraint(x, spec))
    row = {
        "pjit": pjit(jnp.sin, spec, spec),
        "constraint in pjit": pjit(constrained),
        "constraint": constrained,
    }[way]
    assert_close(jax.vmap(row)(X), jnp.sin(X))  # this trace must not serve the next call
    batched = jax.vmap(row, spmd_axis_name="x")
    for result in (batched(X), pjit(batched)(X)):
        assert_close(result, jnp.sin(X))
        assert result.sharding.shard_shape(X.shape)[0] == 4
    assert_close(jax.grad(lambda x: batched(x).sum())(X), jnp.cos(X))
    assert not row(X[0]).sharding.is_fully_replicated


ON_X, J = P("x"), ["j", ...]
CLASHES = {
    "pjit input": lambda mesh: pjit(same, ON_X, None),
    "pjit result": lambda mesh: pjit(same, None, ON_X),
    "pjit NamedSharding": lambda mesh: pjit(same, NamedSharding(mesh, ON_X)),
    "constraint": lambda mesh: lambda v: with_sharding_constraint(v, ON_X),
    "NamedSharding": lambda mesh: lambda v: with_sharding_constraint(v, NamedSharding(mesh, ON_X)),
    "in jit": lambda mesh: jax.jit(lambda v: with_sharding_constraint(v, ON_X)),
    "in grad": lambda mesh: jax.grad(lambda v: with_sharding_constraint(v, ON_X).sum()),
    "in scan": lambda mesh: lambda v: lax.map(lambda r: with_sharding_constraint(r, ON_X), v),
    "in xmap": lambda mesh: xmap(lambda v: with_sharding_constraint(v, ON_X), J, J),
}


@pytest.mark.parametrize("way", CLASHES)
def test_our_specs_refuse_the_mesh_axis_of_a_name_that_the_value_carries(mesh, way):
    for resources in ("x", ("y", "x")):
        with pytest.raises(JAXTypeError, match=r"mesh axis 'x'.*named axis 'i'"):
            over(resources, CLASHES[way](mesh))(X)


def test_a_value_without_the_name_may_use_its_mesh_axis():
    def body(v):
        total = pjit(lambda u: lax.psum(u, "i"), None, ON_X)(v)
        return v * with_sharding_constraint(total, ON_X)

    assert_close(over("x", body)(X), X * X.sum(0))


def grid(mesh):
    return compat.PositionalSharding(mesh.devices).reshape(2, 4)


UNCHECKED = {
    "constraint": lambda mesh: lambda v: lax.with_sharding_constraint(v, P("y")),
    "constraint NamedSharding": lambda mesh: (
        lambda v: lax.with_sharding_constraint(v, NamedSharding(mesh, P("y")))
    ),
    "jit input": lambda mesh: jax.jit(same, in_shardings=NamedSharding(mesh, P("y"))),
    "jit result": lambda mesh: jax.jit(same, out_shardings=NamedSharding(mesh, P("y"))),
    "device_put": lambda mesh: lambda v: jax.device_put(v, NamedSharding(mesh, P("y"))),
    "PositionalSharding": lambda mesh: lambda v: with_sharding_constraint(v, grid(mesh)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("way", UNCHECKED)
@pytest.mark.slow
def test_any_other_sharding_on_that_mesh_axis_gives_the_values_of_vmap(mesh, way, layout):
    def body(place):
        return lambda v: place(jnp.sin(v)) * place(v - lax.pmean(place(v), "i"))

    mapped = over(LAYOUTS[layout], body(UNCHECKED[way](mesh)))
    plain = jax.vmap(body(same), axis_name="i")
    assert_close(mapped(X), plain(X))
    assert_close(*(jax.grad(lambda x, f=f: (f(x) ** 2).sum())(X) for f in (mapped, plain)), 1e-4)


def test_a_missing_mesh_is_reported_in_the_words_that_old_code_matches():
    with pytest.raises(ValueError, match="requires a non-empty mesh") as caught:
        with_sharding_constraint(X, P("data", None))
    assert isinstance(caught.value, RuntimeError)
    for words in (  # Olmax tests for these
        "One of with_sharding_constraint arguments was given the resource assignment of ",
        "assignment of PartitionSpec(",
        ", but resource axis ",
        "is undefined. Did you forget to declare the mesh?",
    ):
        assert words in str(caught.value)
