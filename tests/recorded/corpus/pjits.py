import jax
import jax.numpy as jnp
import numpy as np

from .old_style import NO_CPU_PJIT, P, blocks, constrain, count, mesh, pjit, rand
from .registry import program

pjit_program = program(without=NO_CPU_PJIT)


@pjit_program
def pjit_blocks_follow_the_specs():
    with mesh(x=2, y=4):
        specs = (P("x", "y"), P(("y", "x")), P(None, "x"), None)
        f = pjit(lambda x: (x, x[:, :1], x[:1], x[0, :1]), None, specs)
        return [blocks(y) for y in f(count(8, 4))]


@pjit_program
def pjit_old_keywords_and_pytrees():
    f = lambda params, x: {"y": x @ params["w"] + params["b"], "n": x.size}
    with mesh(dp=2, mp=2):
        return pjit(
            f,
            in_axis_resources=[{"w": P(None, "mp"), "b": None}, P("dp")],
            out_axis_resources={"y": P("dp", "mp"), "n": None},
        )({"w": rand(3, 2), "b": 0.5}, rand(4, 3))


@pjit_program
def pjit_new_keywords():
    f = lambda x, scale: x * len(scale)
    with mesh(x=4):
        return blocks(pjit(f, out_shardings=P("x"), static_argnames="scale")(count(4), scale="abc"))


@pjit_program
def pjit_static_arguments_by_position():
    with mesh(x=2):
        f = pjit(lambda x, n, y: x[:n] + y, (P("x"), None), P("x"), (1,))
        return f(count(8), 2, 10), f(count(8), 4, 10)


@pjit_program
def pjit_list_in_a_spec():
    with mesh(x=2, y=2):
        return blocks(pjit(lambda x: x, None, P(["y", "x"]))(count(4)))


@pjit_program
def pjit_reshards_its_inputs():
    with mesh(x=2, y=2):
        first = pjit(lambda x: x + 1, P("x"), P("y"))(jax.device_put(count(4), jax.devices()[7]))
        return blocks(pjit(lambda x: 2 * x, P("x"), P("x"))(first))


@pjit_program
def pjit_looks_the_mesh_up_per_call():
    f = pjit(lambda x: x, P("x"), P("x"))
    with mesh(x=2):
        first = f(count(4))
    with mesh(x=4):
        return blocks(first), blocks(f(count(4)))


@pjit_program
def pjit_constraints():
    f = lambda x: constrain({"a": x[:3], "b": [x, x.T]}, {"a": P("x"), "b": None})
    with mesh(x=2):
        return pjit(f, None, None)(count(4, 2))


@pjit_program
def pjit_nested_under_grad_and_vmap():
    with mesh(x=2, y=2):
        inner = pjit(lambda x: jnp.sin(constrain(x, P("y"))), P("x"), P("y"))
        outer = pjit(lambda x: inner(x * x).sum(), P("y"), None)
        return jax.grad(outer)(rand(4)), jax.vmap(outer)(rand(3, 4))


@pjit_program
def pjit_random_state_born_sharded():
    with mesh(x=4):
        return pjit(lambda: jax.random.normal(jax.random.PRNGKey(0), (8, 2)), None, P("x"))()


@pjit_program
def pjit_closure_and_compiled_call():
    weights = rand(4, 2)
    with mesh(x=2):
        lowered = pjit(lambda x: x @ weights, P("x"), None).lower(np.zeros((2, 4), np.float32))
        return lowered.compile()(rand(2, 4))
