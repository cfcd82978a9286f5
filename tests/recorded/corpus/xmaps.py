import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .old_style import NO_CPU_PJIT, I, P, blocks, count, mesh, old, over, pjit, rand, xmap
from .registry import program


@program
def xmap_every_form_of_spec():
    f = lambda a, b, c, d, e: (a + b.sum() + c, d * e)
    in_axes = [{1: "i"}, [None, "j", ...], ["i", "j"], [...], []]
    mapped = xmap(f, in_axes, ({0: "j", 2: "i"}, [None]))
    return mapped(count(2, 3), count(3, 2), count(3, 2), count(2), np.int32(5))


@program
def xmap_specs_as_tuples():
    return xmap(lambda x: 2 * x, (("i", "j"),), ("j", "i"))(count(2, 3))


@program
def xmap_pytree_prefixes():
    f = lambda state, x: {"out": [state["w"] * x, state["b"][0] + x], "b": state["b"]}
    state = {"w": count(4), "b": (count(2), count(3))}
    return over(2, f, state, count(4), in_axes=({"w": I, "b": {}}, I), out_axes={"out": I, "b": {}})


@program
def xmap_names_that_are_not_strings():
    f = lambda x: x + lax.axis_index(frozenset([1]))
    return xmap(f, {0: frozenset([1])}, {1: frozenset([1])})(count(3, 2))


@program
def xmap_broadcasts_results():
    return over(
        2, lambda x: (x, 7), count(3), in_axes={}, out_axes=({1: "i"}, I), axis_sizes={"i": 4}
    )


@program
def xmap_without_arguments():
    f = lambda: 10 * lax.axis_index("i") + lax.axis_index("j")
    return over(2, f, in_axes=(), out_axes=["j", "i"], axis_sizes={"i": 4, "j": 3})


@program
def xmap_blocks_of_a_resource_tuple():
    with mesh(x=2, y=4):
        f = xmap(lambda x: x + 100 * lax.axis_index("i"), I, I, axis_resources={"i": ("y", "x")})
        return blocks(f(count(16)))


@program
def xmap_names_crossed_with_the_mesh():
    f = lambda v: (lax.psum(v, "x"), lax.axis_index("y"))
    with mesh(x=2, y=4):
        return xmap(f, ["x", "y"], ["y"], axis_resources={"x": "y", "y": "x"})(count(4, 2))


@program
def xmap_names_sharing_a_resource():
    f = lambda a, b: (a * lax.psum(b, "j"), b + lax.pmax(a, "i"))
    with mesh(x=2):
        mapped = xmap(f, (["i"], ["j"]), (["i"], ["j"]), axis_resources={"i": "x", "j": "x"})
        return mapped(count(4), count(6))


@program
def xmap_ignores_resources_of_unused_names():
    with mesh(x=2):
        return xmap(lambda x: 2 * x, I, I, axis_resources={"unused": "x"})(count(4))


@program
def xmap_result_varying_over_an_omitted_name():
    return over(4, lambda x: 5 + x, count(4, 2), out_axes=[...])


@program
def xmap_body_sees_positional_shapes_and_static_sizes():
    f = lambda x: (jnp.array(x.shape), jnp.zeros(lax.psum(1, "i")), lax.psum(jnp.int32(3), "i"))
    return over(2, f, count(3, 6, 2), in_axes={1: "i"}, out_axes={})


@program
def xmap_control_flow():
    def f(row):
        total = lax.scan(lambda c, v: (c + lax.pmean(v, "i") * v, None), row[0], row)[0]
        return lax.cond(total > 0, jnp.sqrt, jnp.square, total), jax.jit(jnp.cumsum)(row)

    return over(2, f, rand(4, 3))


@program
def xmap_nested():
    inner = xmap(lambda x: x - lax.pmean(x, ("i", "j")), ["j"], ["j"], axis_resources={"j": "y"})
    with mesh(x=2, y=2):
        return xmap(inner, {1: "i"}, I, axis_resources={"i": "x"})(rand(4, 2))


@program
def xmap_under_vmap():
    return jax.vmap(lambda x: over(2, lambda v: v * lax.psum(v, "i"), x), 1)(count(4, 3))


@program
def xmap_around_vmap_with_its_own_name():
    return over(2, jax.vmap(lambda v: lax.psum(v, ("i", "k")) - v, axis_name="k"), count(4, 3))


@program
def xmap_serial_loops():
    anonymous = {"i": ("x", old("experimental.maps.SerialLoop")(2))}
    with mesh(x=2), old("experimental.maps.serial_loop")("l", 3):
        first = xmap(jnp.cumsum, I, {1: "i"}, axis_resources=anonymous)(count(8, 2))
        f = lambda x: lax.psum(x, "j")
        return first, xmap(f, ["i", "j"], ["i"], axis_resources={"i": "l", "j": "x"})(count(6, 2))


@program(without=NO_CPU_PJIT)
def xmap_in_pjit():
    with mesh(x=2, y=2):
        jax.config.update("experimental_xmap_spmd_lowering", True)
        try:
            f = xmap(lambda v: v / lax.psum(v**2, "i"), I, I, axis_resources={"i": "x"})
            return pjit(lambda x: f(x + 1), P("y"), P("x"))(rand(4, 2))
        finally:
            jax.config.update("experimental_xmap_spmd_lowering", False)


@program
def xmap_lowered_and_compiled():
    with mesh(x=2):
        f = xmap(lambda x: lax.pmax(x, "i"), I, {}, axis_resources={"i": "x"})
        return f.lower(jax.ShapeDtypeStruct((4, 2), np.float32)).compile()(rand(4, 2))


@program
def resource_environment():
    resources = old("experimental.maps.thread_resources")
    with mesh(dp=2, mp=4):
        with mesh(inner=2):
            inner = dict(resources.env.shape)
        env = resources.env
    after = dict(resources.env.shape)
    return inner, list(env.shape), dict(env.local_shape), env.physical_mesh.device_ids, after
