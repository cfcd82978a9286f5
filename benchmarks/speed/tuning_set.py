"""Of the tuning set: single kinds of work."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from workloads import new_set, normal, skewed_counts

WORKLOADS, workload = new_set()


@workload("softmax of a 512x512 outer product, 512 rows")
def outer_softmax(rows=512):
    return lambda x, _: jax.nn.softmax(jnp.outer(x, x)) @ x, normal(rows, 512), ()


@workload("ragged while_loop on 1,024 numbers, 256 rows")
def ragged_loop():
    def row(args, _):
        count, x = args
        return lax.fori_loop(0, count, lambda _, x: jnp.tanh(x) + 0.1, x)

    return row, (skewed_counts(256, 200), normal(256, 1024)), ()


@workload("product with shared 512x512 weights, 4,096 rows")
def shared_weights(rows=4096):
    return lambda x, w: jnp.tanh(x @ w), normal(rows, 512), normal(512, 512)


@workload("500,000 rows of 4 numbers")
def tiny_rows(rows=500_000):
    return lambda x, _: jnp.sin(x) * jnp.sum(x * x), normal(rows, 4), ()


@workload("Cholesky of 128x128, 256 rows")
def cholesky():
    def row(x, _):
        return jnp.linalg.cholesky(x @ x.T + jnp.eye(128)).trace()

    return row, normal(256, 128, 128), ()


@workload("3x3 linear solve, 50,000 rows")
def small_solve():
    return lambda x, _: jnp.linalg.solve(x @ x.T + jnp.eye(3), x[0]), normal(50_000, 3, 3), ()


@workload("elementwise on 4,096 numbers, 2,048 rows")
def elementwise():
    return lambda x, _: jnp.tanh(x) * 2 + x, normal(2048, 4096), ()


@workload("layer norm of 1,024 numbers, 8,192 rows")
def layer_norm():
    return lambda x, gain: gain * (x - x.mean()) / x.std(), normal(8192, 1024), normal(1024)


@workload("three-layer MLP of width 1,024, 2,048 rows")
def mlp():
    def row(x, weights):
        for w in weights:
            x = jax.nn.relu(x @ w) / 32
        return x.sum()

    return row, normal(2048, 256), [normal(256, 1024), normal(1024, 1024), normal(1024, 256)]


@workload("per-example gradient norm, 1,024 rows")
def gradient_norm():
    def row(x, weights):
        gradient = jax.grad(lambda w: jnp.sum(jnp.tanh(x @ w[0] / 16) @ w[1]))(weights)
        return sum(jnp.sum(g * g) for g in gradient)

    return row, normal(1024, 256), [normal(256, 256), normal(256, 16)]


@workload("attention over 256 tokens, 128 rows")
def attention():
    def row(x, w):
        q, k, v = (x @ m / 8 for m in w)
        return jax.nn.softmax(q @ k.T / 8) @ v

    return row, normal(128, 256, 64), normal(3, 64, 64)


@workload("recurrent net of 50 steps, 1,024 rows")
def recurrent():
    def row(xs, w):
        return lax.scan(lambda h, x: (jnp.tanh(h @ w / 16 + x), None), xs[0], xs)[0]

    return row, normal(1024, 50, 128), normal(128, 128)


@workload("nearest of 4,096 shared points, 4,096 rows")
def nearest():
    return lambda x, to: jnp.min(jnp.sum((to - x) ** 2, 1)), normal(4096, 8), normal(4096, 8)


@workload("branch that 1 row in 10 takes, 512 rows")
def rare_branch():
    def row(x, _):
        return lax.cond(x[0, 0] > 1.28, lambda x: jnp.tanh(x @ x @ x).sum(0), lambda x: x[0], x)

    return row, normal(512, 96, 96), ()


@workload("branch between scalars, 500,000 rows")
def scalar_branch():
    return lambda x, _: lax.cond(x > 0, jnp.sqrt, jnp.exp, x), normal(500_000), ()


@workload("ragged while_loop on a scalar, 50,000 rows")
def scalar_loop():
    def row(count, _):
        return lax.fori_loop(0, count, lambda i, x: 0.5 * (x + i / x), np.float32(1))

    return row, skewed_counts(50_000, 100), ()


@workload("Newton steps to convergence on 16 numbers, 20,000 rows")
def newton():
    def row(x, _):
        target = x * x + 1
        unsettled = lambda y: jnp.max(jnp.abs(y * y / target - 1)) > 1e-5
        return lax.while_loop(unsettled, lambda y: 0.5 * (y + target / y), target)

    return row, normal(20_000, 16), ()


@workload("Monte Carlo with 4,096 draws, 1,024 rows")
def monte_carlo():
    def row(seed, _):
        return jnp.mean(jnp.exp(jax.random.normal(jax.random.PRNGKey(seed), (4096,))))

    return row, np.arange(1024, dtype=np.int32), ()


@workload("sort of 256 numbers, 1,024 rows")
def sort():
    return lambda x, _: jnp.sort(x)[::8], normal(1024, 256), ()


@workload("convolution with shared filters, 256 rows")
def convolution():
    def row(image, filters):
        return jax.nn.relu(lax.conv(image[None], filters, (1, 1), "SAME")).mean((0, 2, 3))

    return row, normal(256, 16, 32, 32), normal(32, 16, 3, 3)


@workload("convolution with each row's filters, 64 rows")
def own_convolution():
    def row(args, _):
        return lax.conv(args[0][None], args[1], (1, 1), "SAME").mean((0, 2, 3))

    return row, (normal(64, 16, 32, 32), normal(64, 16, 16, 3, 3)), ()


@workload("1,000 Euler steps on 3 numbers, 8,192 rows")
def euler():
    def row(x, _):
        return lax.fori_loop(0, 1000, lambda _, x: x + 0.001 * (x[::-1] - x * x * x), x)

    return row, normal(8192, 3), ()


@workload("lookup in a shared 25 MB table, 20,000 rows")
def lookup():
    tokens = np.random.default_rng(0).integers(100_000, size=(20_000, 16), dtype=np.int32)
    return lambda tokens, table: jnp.asarray(table)[tokens].mean(0), tokens, normal(100_000, 64)


@workload("FFT of 2,048 numbers, 2,048 rows")
def fft():
    return lambda x, _: jnp.abs(jnp.fft.fft(x)).max(), normal(2048, 2048), ()


@workload("50 power iterations on 192x192, 256 rows")
def power_iteration():
    def row(matrix, _):
        normalised = lambda v: v / jnp.linalg.norm(v)
        return lax.fori_loop(0, 50, lambda _, v: normalised(matrix @ v), matrix[0])

    return row, np.abs(normal(256, 192, 192)), ()


@workload("40 stencil steps on 128x128, 256 rows")
def stencil():
    def smooth(_, u):
        return 0.5 * u + 0.125 * sum(jnp.roll(u, by, axis) for by in (1, -1) for axis in (0, 1))

    return lambda u, _: lax.fori_loop(0, 40, smooth, u), normal(256, 128, 128), ()


@workload("20 rounds of two products with each row's 256x256 matrix, 128 rows")
def normal_equations():
    def row(matrix, _):
        step = lambda _, v: jnp.tanh(matrix.T @ (matrix @ v) / 256)
        return lax.fori_loop(0, 20, step, matrix[0])

    return row, normal(128, 256, 256), ()


@workload("20 rounds of a vector times each row's 256x256 matrix, 128 rows")
def markov_chain():
    def row(matrix, _):
        return lax.fori_loop(0, 20, lambda _, v: jnp.tanh(v @ matrix / 16), matrix[0])

    return row, normal(128, 256, 256), ()


@workload("10 squarings of each row's 64x64 matrix, 512 rows")
def squarings():
    return (
        lambda x, _: lax.fori_loop(0, 10, lambda _, m: jnp.tanh(m @ m / 8), x).sum(0),
        normal(512, 64, 64),
        (),
    )


@workload("kernel matrix of 256 points, 512 rows")
def kernel_matrix():
    def row(points, _):
        distances = jnp.sum((points[:, None] - points) ** 2, -1)
        return jnp.exp(-distances) @ points[:, 0]

    return row, normal(512, 256, 3), ()


@workload("30 Sinkhorn steps on 128x128, 256 rows")
def sinkhorn():
    def row(cost, _):
        kernel = jnp.exp(-cost * cost)
        return lax.fori_loop(0, 30, lambda _, u: 1 / (kernel @ (1 / (u @ kernel))), kernel[0])

    return row, normal(256, 128, 128), ()


@workload("logits over 8,192 classes, 4,096 rows")
def cross_entropy():
    return lambda x, w: jax.nn.logsumexp(x @ w / 8), normal(4096, 64), normal(64, 8192)


@workload("running sum of 8,192 numbers, 1,024 rows")
def running_sum():
    return lambda x, _: jnp.max(jnp.cumsum(x * x) - jnp.cumsum(x)), normal(1024, 8192), ()


@workload("histogram of 2,048 numbers, 2,048 rows")
def histogram():
    def row(x, _):
        return jnp.zeros(64).at[jnp.clip(x * 8 + 32, 0, 63).astype(int)].add(1)

    return row, normal(2048, 2048), ()


@workload("ragged loop over shared 256x256 weights, 512 rows")
def ragged_with_weights():
    def row(args, w):
        return lax.fori_loop(0, args[0], lambda _, h: jnp.tanh(h @ w / 16), args[1])

    return row, (skewed_counts(512, 40), normal(512, 256)), normal(256, 256)


@workload("loop to convergence that all rows need alike, on 512 numbers, 4,096 rows")
def even_convergence():
    def row(x, _):
        return lax.while_loop(lambda y: jnp.abs(y).max() > 1e-3, lambda y: y / 2, x)

    return row, normal(4096, 512), ()


@workload("choice among four shared 128x128 experts, 4,096 rows")
def experts():
    def row(x, w):
        branches = [lambda x, n=n: jnp.tanh(x @ w[n]) for n in range(4)]
        return lax.switch(jnp.argmax(x[:4]), branches, x)

    return row, normal(4096, 128), normal(4, 128, 128)


@workload("200 leapfrog steps on 4,096 numbers, 256 rows")
def leapfrog():
    def row(x, _):
        step = lambda _, s: (s[0] + 0.01 * s[1], s[1] - 0.01 * (s[0] + 0.01 * s[1]))
        return lax.fori_loop(0, 200, step, (x, x))[0]

    return row, normal(256, 4096), ()


@workload("Jacobian of a 128-wide net, 512 rows")
def jacobian():
    def row(x, w):
        return jnp.linalg.norm(jax.jacfwd(lambda x: jnp.tanh(jnp.tanh(x @ w / 11) @ w / 11))(x))

    return row, normal(512, 128), normal(128, 128)


@workload("10 gradient steps on each row's 256x64 data, 512 rows")
def inner_descent():
    def row(data, _):
        loss = lambda w: jnp.mean(jnp.tanh(data @ w) ** 2)
        return lax.fori_loop(0, 10, lambda _, w: w - jax.grad(loss)(w), data[0] / 8)

    return row, normal(512, 256, 64), ()
