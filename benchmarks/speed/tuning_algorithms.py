"""Of the tuning set: whole algorithms."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from workloads import new_set, normal, skewed_counts

WORKLOADS, workload = new_set()


@workload("forces among 128 bodies, 512 rows")
def n_body():
    def row(positions, _):
        apart = positions[:, None] - positions
        return jnp.sum(apart * (jnp.sum(apart**2, -1, keepdims=True) + 0.1) ** -1.5, 1)

    return row, normal(512, 128, 3), ()


@workload("Kalman filter of 100 steps on 6 states, 1,024 rows")
def kalman():
    def row(seen, dynamics):
        def step(state, y):
            mean, spread = dynamics @ state[0], dynamics @ state[1] @ dynamics.T + jnp.eye(6)
            gain = spread[0] / (spread[0, 0] + 1)
            return (mean + gain * (y - mean[0]), spread - jnp.outer(gain, spread[0])), None

        return lax.scan(step, (jnp.zeros(6), jnp.eye(6)), seen)[0][0]

    return row, normal(1024, 100), normal(6, 6) / 4


@workload("Viterbi over 64 states and 50 steps, 256 rows")
def viterbi():
    def row(scores, moves):
        return lax.scan(
            lambda best, s: (jnp.max(best[:, None] + moves, 0) + s, None), scores[0], scores
        )[0]

    return row, normal(256, 50, 64), normal(64, 64)


@workload("10 rounds of k-means on 512 points, 256 rows")
def k_means():
    def row(points, _):
        def step(_, centres):
            member = jax.nn.softmax(points @ centres.T - (centres**2).sum(1) / 2)
            return member.T @ points / member.sum(0)[:, None]

        return lax.fori_loop(0, 10, step, points[:8])

    return row, normal(256, 512, 16), ()


@workload("conjugate gradients on 96x96 to convergence, 512 rows")
def conjugate_gradients():
    def row(x, _):
        matrix = x @ x.T / 96 + jnp.eye(96)
        return jax.scipy.sparse.linalg.cg(lambda v: matrix @ v, x[0], tol=1e-4)[0]

    return row, normal(512, 96, 96), ()


@workload("ridge regression of 200 points on 32 features, 1,024 rows")
def ridge():
    return (
        lambda x, y: jnp.linalg.solve(x.T @ x + jnp.eye(32), x.T @ y),
        normal(1024, 200, 32),
        normal(200),
    )


@workload("eigenvalues of 24x24, 1,024 rows")
def eigenvalues():
    return lambda x, _: jnp.linalg.eigvalsh(x + x.T), normal(1024, 24, 24), ()


@workload("top 10 of 20,000 shared vectors, 512 rows")
def retrieval():
    return lambda query, keys: lax.top_k(keys @ query, 10)[0], normal(512, 64), normal(20_000, 64)


@workload("transformer block on 32 tokens of width 128, 256 rows")
def transformer_block():
    def row(x, w):
        q, k, v = jnp.split(x @ w[0] / 11, 3, -1)
        x = x + jax.nn.softmax(q @ k.T / 11) @ v
        return x + jax.nn.gelu(x @ w[1] / 11) @ w[2] / 22

    return row, normal(256, 32, 128), [normal(128, 384), normal(128, 512), normal(512, 128)]


@workload("ensemble, each row with its own 3-layer net, 64 rows")
def ensemble():
    def row(weights, batch):
        for w in weights:
            batch = jnp.tanh(batch @ w / 11)
        return batch.mean(0)

    return row, normal(64, 3, 128, 128), normal(256, 128)


@workload("GRU of 30 steps and width 256, 512 rows")
def gru():
    def row(xs, w):
        def step(h, x):
            gate, reset = jnp.split(jax.nn.sigmoid(h @ w[0] / 16), 2)
            return gate * h + (1 - gate) * jnp.tanh(x + (reset * h) @ w[1] / 16), None

        return lax.scan(step, xs[0], xs)[0]

    return row, normal(512, 30, 256), [normal(256, 512), normal(256, 256)]


@workload("Metropolis chain of 300 steps on 10 numbers, 512 rows")
def metropolis():
    def row(seed, _):
        def step(x, key):
            noise = jax.random.normal(key, (11,))
            moved = x + 0.3 * noise[1:]
            return jnp.where(x @ x - moved @ moved > -(noise[0] ** 2), moved, x), None

        return lax.scan(step, jnp.zeros(10), jax.random.split(jax.random.PRNGKey(seed), 300))[0]

    return row, np.arange(512, dtype=np.int32), ()


@workload("Mandelbrot line of 2,048 points until all escape, 128 rows")
def mandelbrot():
    def row(height, _):
        c = jnp.linspace(-2, 1, 2048) + 1j * height
        going = lambda s: (s[0] < 100) & (jnp.abs(s[1]) < 2).any()
        step = lambda s: (s[0] + 1, jnp.where(jnp.abs(s[1]) < 2, s[1] ** 2 + c, s[1]))
        return lax.while_loop(going, step, (0, c))[0]

    return row, np.linspace(0, 2, 128, dtype=np.float32)[np.arange(128) * 37 % 128], ()


@workload("Collatz steps, 100,000 rows")
def collatz():
    def row(n, _):
        step = lambda s: (s[0] + 1, jnp.where(s[1] % 2, 3 * s[1] + 1, s[1] // 2))
        return lax.while_loop(lambda s: s[1] > 1, step, (0, n))[0]

    return row, np.arange(100_000, dtype=np.int32) % 5000 + 1, ()


@workload("one of four augmentations of a 64x64x3 image, 512 rows")
def augmentation():
    def row(image, _):
        ways = [jnp.fliplr, jnp.tanh, lambda x: x - x.mean((0, 1)), lambda x: jnp.roll(x, 5, 0)]
        return lax.switch(jnp.argmax(image[0, :4, 0]), ways, image)

    return row, normal(512, 64, 64, 3), ()


@workload("ragged smoothing of 16,384 numbers, 128 rows")
def ragged_smoothing():
    def row(args, _):
        return lax.fori_loop(0, args[0], lambda _, x: (x + jnp.roll(x, 1)) / 2, args[1])

    return row, (skewed_counts(128, 60), normal(128, 16_384)), ()


@workload("spectrogram of 16,384 samples, 128 rows")
def spectrogram():
    def row(signal, window):
        frames = signal[np.arange(0, 16_128, 64)[:, None] + np.arange(256)]
        return jnp.log1p(jnp.abs(jnp.fft.rfft(frames * window))).mean(0)

    return row, normal(128, 16_384), normal(256)


@workload("message passing over 2,000 edges, 256 rows")
def message_passing():
    def row(nodes, shared):
        (sources, targets), w = shared
        return jax.ops.segment_sum(jnp.tanh(nodes[sources] @ w / 4), targets, 200)

    edges = np.random.default_rng(0).integers(200, size=(2, 2000), dtype=np.int32)
    return row, normal(256, 200, 16), (edges, normal(16, 16))


@workload("bootstrap mean of 5,000 shared numbers, 1,024 rows")
def bootstrap():
    def row(seed, data):
        picks = jax.random.randint(jax.random.PRNGKey(seed), (5000,), 0, 5000)
        return jnp.asarray(data)[picks].mean()

    return row, np.arange(1024, dtype=np.int32), normal(5000)


@workload("Hessian of a function of 32 numbers, 2,048 rows")
def hessian():
    def row(x, w):
        return jax.hessian(lambda x: jax.nn.logsumexp(jnp.sin(x @ w)))(x)

    return row, normal(2048, 32), normal(32, 64) / 6


@workload("blur and pooling of a 96x96 image, 256 rows")
def blur():
    def row(image, kernel):
        blurred = jax.scipy.signal.convolve2d(image, kernel, "same")
        return lax.reduce_window(blurred, -jnp.inf, lax.max, (4, 4), (4, 4), "VALID")

    return row, normal(256, 96, 96), normal(5, 5)


@workload("64 samples along a ray through a small net, 2,048 rows")
def ray_marching():
    def row(ray, w):
        points = ray[:3] + jnp.linspace(0, 1, 64)[:, None] * ray[3:]
        density = jax.nn.softplus(jax.nn.relu(points @ w[0]) @ w[1] / 8)
        return jnp.sum(density * jnp.exp(-jnp.cumsum(density, 0) / 64), 0)

    return row, normal(2048, 6), [normal(3, 64), normal(64, 4)]


@workload("quaternion rotation, 400,000 rows")
def rotation():
    def row(q, v):
        return v + 2 * jnp.cross(q[1:], jnp.cross(q[1:], v) + q[0] * v) / (q @ q)

    return row, normal(400_000, 4), normal(3)


@workload("15 steps of PageRank on each row's 300x300 graph, 64 rows")
def page_rank():
    def row(links, _):
        moves = links / links.sum(1, keepdims=True)
        rank = jnp.ones(300) / 300
        for _ in range(15):
            rank = 0.85 * moves.T @ rank + 0.15 / 300
        return rank

    return row, np.abs(normal(64, 300, 300)), ()
