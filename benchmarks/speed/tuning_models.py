"""Of the tuning set: models and their losses, among others."""

import jax
import jax.numpy as jnp
from jax import lax
from workloads import new_set, normal, skewed_counts

WORKLOADS, workload = new_set()


@workload("graph attention over 128 nodes of width 32, 256 rows")
def graph_attention():
    def row(nodes, w):
        hidden = nodes @ w[0] / 6
        scores = jax.nn.leaky_relu((hidden @ w[1])[:, None] + hidden @ w[2]) / 6
        return jax.nn.elu(jax.nn.softmax(scores) @ hidden).mean(0)

    return row, normal(256, 128, 32), [normal(32, 32), normal(32), normal(33)[1:]]


@workload("autoencoder's loss on 784 pixels, 4,096 rows")
def autoencoder():
    def row(x, w):
        mean, log_scale = jnp.split(jnp.tanh(x @ w[0] / 28) @ w[1] / 16, 2)
        logits = jnp.tanh((mean + jnp.exp(log_scale) * x[:16]) @ w[2] / 4) @ w[0].T / 16
        return jnp.mean(jax.nn.softplus(logits) - logits * (x > 0)) + jnp.mean(mean**2)

    return row, normal(4096, 784), [normal(784, 256), normal(256, 32), normal(16, 256)]


@workload("six coupling layers of a flow on 64 numbers, 16,384 rows")
def flow():
    def row(x, w):
        kept, moved = jnp.split(x, 2)
        for each in w:
            scale, shift = jnp.split(jnp.tanh(kept @ each / 6), 2)
            kept, moved = moved * jnp.exp(scale) + shift, kept
        return kept @ kept + moved @ moved

    return row, normal(16_384, 64), normal(6, 32, 64)


@workload("gradient of a 64-wide net on each row's 32 examples, 512 rows")
def client_gradient():
    def row(batch, w):
        loss = lambda w: jnp.mean((jnp.tanh(batch @ w[0] / 8) @ w[1] / 8 - batch) ** 2)
        return jax.grad(loss)(w)

    return row, normal(512, 32, 64), normal(2, 64, 64)


@workload("20 Hamiltonian steps of a logistic model on 500 shared points, 512 rows")
def hamiltonian():
    def row(start, data):
        force = jax.grad(lambda q: -jnp.sum(jax.nn.softplus(data @ q)) - q @ q)
        step = lambda _, s: (s[0] + 0.005 * s[1], s[1] + 0.005 * force(s[0] + 0.005 * s[1]))
        return lax.fori_loop(0, 20, step, (start, start[::-1]))[0]

    return row, normal(512, 24), normal(500, 24)


@workload("Riccati equation of 12 states over 50 steps, 1,024 rows")
def riccati():
    def row(moves, _):
        def step(_, cost):
            gain = cost[0] @ moves / (1 + cost[0, 0])
            return jnp.eye(12) + moves.T @ cost @ moves - (1 + cost[0, 0]) * jnp.outer(gain, gain)

        return lax.fori_loop(0, 50, step, jnp.eye(12))

    return row, normal(1024, 12, 12) / 6, ()


@workload("exponential of 16x16, 1,024 rows")
def matrix_exponential():
    return lambda x, _: jax.scipy.linalg.expm(x / 4), normal(1024, 16, 16), ()


@workload("log-determinant of 40x40, 2,048 rows")
def log_determinant():
    return lambda x, _: jnp.linalg.slogdet(x + 9 * jnp.eye(40))[1], normal(2048, 40, 40), ()


@workload("30 steps of reaction and diffusion on 2x48x48, 256 rows")
def reaction_diffusion():
    def step(_, fields):
        around = sum(jnp.roll(fields, by, axis) for by in (1, -1) for axis in (1, 2))
        reaction = fields[0] * fields[1] ** 2
        return 0.6 * fields + 0.1 * around + 0.02 * jnp.stack([-reaction, reaction])

    return lambda x, _: lax.fori_loop(0, 30, step, jnp.abs(x) / 3), normal(256, 2, 48, 48), ()


@workload("phase correlation of 64x64 images, 512 rows")
def phase_correlation():
    def row(image, template):
        cross = jnp.fft.rfft2(image) * jnp.conj(jnp.fft.rfft2(template))
        return jnp.fft.irfft2(cross / (1 + jnp.abs(cross))).max()

    return row, normal(512, 64, 64), normal(64, 64)


@workload("filter of 63 taps on 8,192 samples, 128 rows")
def fir_filter():
    return lambda x, taps: jnp.convolve(x, taps, "valid"), normal(128, 8192), normal(63)


@workload("depthwise and pointwise convolution of 24 channels on 32x32, 128 rows")
def separable_convolution():
    def row(x, w):
        x = lax.conv_general_dilated(x[None], w[0], (1, 1), "SAME", feature_group_count=24)
        return lax.conv(jax.nn.relu(x), w[1], (1, 1), "SAME").mean((0, 2, 3))

    return row, normal(128, 24, 32, 32), [normal(24, 1, 3, 3), normal(48, 24, 1, 1)]


@workload("colour jitter of a 64x64x3 image, 512 rows")
def colour_jitter():
    def row(image, _):
        grey = image @ jnp.array([0.3, 0.6, 0.1])
        mixed = grey[..., None] + (1 + image[0, 0, 0] / 9) * (image - grey[..., None])
        return jnp.clip(mixed + 0.2 * (mixed - mixed.mean()), -1, 1)

    return row, normal(512, 64, 64, 3), ()


@workload("100 Gaussians drawn on a 32x32 canvas, 256 rows")
def splatting():
    def row(blobs, _):
        y, x = jnp.meshgrid(jnp.linspace(-2, 2, 32), jnp.linspace(-2, 2, 32))
        squares = (y[..., None] - blobs[:, 0]) ** 2 + (x[..., None] - blobs[:, 1]) ** 2
        return jnp.exp(-8 * squares) @ blobs[:, 2:]

    return row, normal(256, 100, 5), ()


@workload("pairwise ranking loss of 100 items, 2,048 rows")
def ranking():
    def row(items, _):
        scores, labels = items
        is_better = labels[:, None] > labels
        return jnp.mean(jnp.where(is_better, jax.nn.softplus(scores - scores[:, None]), 0))

    return row, normal(2048, 2, 100), ()


@workload("rank correlation of 500 numbers, 512 rows")
def rank_correlation():
    def row(pair, _):
        ranks = jnp.argsort(jnp.argsort(pair)) / 500 - 0.5
        return 12 * jnp.mean(ranks[0] * ranks[1])

    return row, normal(512, 2, 500), ()


@workload("density of 2,000 shared samples at 32 points, 512 rows")
def density():
    def row(points, samples):
        return jnp.mean(jax.scipy.stats.norm.pdf(points[:, None], samples, 0.2), 1)

    return row, normal(512, 32), normal(2000)


@workload("linear recurrence of 1,024 steps on 16 channels by associative scan, 256 rows")
def linear_recurrence():
    def row(inputs, _):
        join = lambda a, b: (a[0] * b[0], b[0] * a[1] + b[1])
        return lax.associative_scan(join, (jax.nn.sigmoid(inputs), inputs))[1]

    return row, normal(256, 1024, 16), ()


@workload("knapsack of 40 items and 1,000 sizes, 512 rows")
def knapsack():
    def row(items, _):
        def take(best, item):
            size = (50 * jnp.abs(item[0])).astype(int) + 1
            with_item = jnp.where(jnp.arange(1000) >= size, jnp.roll(best, size) + item[1], 0)
            return jnp.maximum(best, with_item), None

        return lax.scan(take, jnp.zeros(1000), items)[0][-1]

    return row, normal(512, 40, 2), ()


@workload("trilinear lookup of 256 points in a shared 64-cubed grid, 1,024 rows")
def voxels():
    def row(points, grid):
        return jax.scipy.ndimage.map_coordinates(grid, list(32 + 9 * points), 1).mean()

    return row, normal(1024, 3, 256), normal(64, 64, 64)


@workload("Kepler's equation to convergence, 200,000 rows")
def kepler():
    def row(orbit, _):
        error = lambda angle: angle - 0.8 * jnp.tanh(orbit[1]) * jnp.sin(angle) - orbit[0]
        step = lambda angle: angle - error(angle) / 1.8
        return lax.while_loop(lambda angle: jnp.abs(error(angle)) > 1e-3, step, orbit[0])

    return row, normal(200_000, 2), ()


@workload("uneven counts of denoising steps on 32x32x4, 256 rows")
def denoising():
    def row(args, _):
        step = lambda _, x: x - 0.1 * jnp.tanh(x - x.mean((0, 1)))
        return lax.fori_loop(0, args[0], step, args[1])

    return row, (skewed_counts(256, 50), normal(256, 32, 32, 4)), ()


@workload("early exit before a shared 256-wide net, 2,048 rows")
def early_exit():
    def row(x, w):
        deep = lambda x: jnp.tanh(jnp.tanh(x @ w[0] / 16) @ w[1] / 16)
        return lax.cond(x[0] > 0, deep, jnp.tanh, x)

    return row, normal(2048, 256), normal(2, 256, 256)


@workload("arm of seven joints, 50,000 rows")
def kinematics():
    def row(angles, _):
        pose = jnp.eye(3)
        for c, s in zip(jnp.cos(angles), jnp.sin(angles)):
            pose = pose @ jnp.array([[c, -s, c], [s, c, s], [0, 0, 1]])
        return pose[:2, 2]

    return row, normal(50_000, 7), ()
