import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .old_style import count, mesh, rand
from .registry import program


@program
def soft_pmap_reductions():
    f = lambda x: (lax.psum(x, "i"), lax.pmean(x, "i"), lax.pmax(x, "i"), lax.pmin(x, "i"))
    return jax.soft_pmap(f, "i")(rand(16))


@program
def soft_pmap_index_size_and_constants():
    f = lambda x: (lax.axis_index("i"), lax.psum(1, "i"), 2.5, None, jnp.ones(2, bool))
    return jax.soft_pmap(f, "i")(count(16))


@program
def soft_pmap_pytrees_with_unmapped_parts():
    f = lambda batch, w: {"y": batch["x"] @ w + batch["bias"], "w": w.sum()}
    batch = {"x": rand(16, 3), "bias": rand(2)}
    return jax.soft_pmap(f, in_axes=[{"x": 0, "bias": None}, None])(batch, rand(3, 2))


@program
def soft_pmap_gather_and_permute():
    ring = [(j, (j + 3) % 8) for j in range(8)]
    f = lambda x: (lax.all_gather(x, "i")[::3], lax.ppermute(x, "i", ring))
    return jax.soft_pmap(f, "i")(count(8))


@program
def soft_pmap_ignores_the_enclosing_mesh():
    with mesh(i=2):
        return jax.soft_pmap(lambda x: x - lax.pmean(x, "i"), "i")(rand(16))


@program
def soft_pmap_under_vmap():
    return jax.vmap(jax.soft_pmap(lambda x: x / lax.psum(x**2, "i"), "i"), 1, 1)(rand(8, 2))


@program
def soft_pmap_random_keys():
    keys = jax.random.split(jax.random.PRNGKey(3), 16)
    return jax.soft_pmap(lambda key: jax.random.normal(key, (2,)))(keys)


@program
def soft_pmap_loop_of_varying_length():
    step = lambda c: (jnp.where(c[0] % 2, 3 * c[0] + 1, c[0] // 2), c[1] + 1)
    collatz = lambda n: lax.while_loop(lambda c: c[0] > 1, step, (n, 0))[1]
    return jax.soft_pmap(collatz)(count(16) + 1)


@program
def soft_pmap_training_steps():
    def step(w, x, y):
        gradient = jax.grad(lambda w: (jnp.tanh(x @ w) - y) ** 2)(w)
        return w - 0.1 * lax.pmean(gradient, "batch")

    w = rand(3)
    for _ in range(3):
        w = jax.soft_pmap(step, "batch", in_axes=(None, 0, 0))(w, rand(24, 3), rand(24))[0]
    return w


@program
def soft_pmap_keeps_dtypes():
    f = lambda a, b, c: (a + 1, lax.psum(b, "i"), c * 2, lax.psum(a > 3, "i"))
    return jax.soft_pmap(f, "i")(count(8).astype(np.uint8), np.arange(8), np.ones(8, np.float16))
