"""Of the tuning set: pieces of applications."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from workloads import new_set, normal, skewed_counts

WORKLOADS, workload = new_set()


@workload("option price from 256 paths of 64 steps, 256 rows")
def option_price():
    def row(args, _):
        moves = 0.02 * jax.random.normal(jax.random.PRNGKey(args[0]), (256, 64))
        return jnp.maximum(jnp.exp(jnp.cumsum(moves, 1)).mean(1) - 1 - args[1] / 9, 0).mean()

    return row, (np.arange(256, dtype=np.int32), normal(256)), ()


@workload("cart-pole rollout of 200 steps with a shared policy, 1,024 rows")
def cart_pole():
    def row(start, w):
        def step(s, _):
            force = jnp.tanh(jnp.tanh(s @ w[0]) @ w[1])
            spin = 9.8 * jnp.sin(s[2]) - force * jnp.cos(s[2])
            return s + 0.002 * jnp.stack([s[1], force, s[3], spin]), jnp.cos(s[2])

        return lax.scan(step, start, None, length=200)[1].sum()

    return row, normal(1024, 4) / 9, [normal(4, 32), normal(32) / 6]


@workload("dynamic time warping of 128 against 128, 512 rows")
def time_warping():
    def row(series, template):
        def line(above, x):
            best = jnp.minimum(above, jnp.roll(above, 1))
            return jnp.abs(template - x) + best, None

        return lax.scan(line, jnp.zeros(128), series)[0][-1]

    return row, normal(512, 128), normal(128)


@workload("Gaussian process likelihood of 96 points, 256 rows")
def gaussian_process():
    def row(scales, data):
        points = data[:, :4] * scales
        kernel = jnp.exp(-jnp.sum((points[:, None] - points) ** 2, -1)) + jnp.eye(96)
        factor = jnp.linalg.cholesky(kernel)
        whitened = jax.scipy.linalg.solve_triangular(factor, data[:, 4], lower=True)
        return whitened @ whitened + 2 * jnp.log(jnp.diag(factor)).sum()

    return row, normal(256, 4), normal(96, 5)


@workload("mixture of 32 Gaussians in 16 dimensions, 20,000 rows")
def mixture():
    def row(x, shared):
        means, log_scales = shared
        distances = ((x - means) * jnp.exp(-log_scales / 4)) ** 2
        return jax.nn.logsumexp(-jnp.sum(distances + log_scales / 2, 1) / 2)

    return row, normal(20_000, 16), normal(2, 32, 16)


@workload("clipped gradient of a logistic model of 4,096 weights, 2,048 rows")
def clipped_gradient():
    def row(x, w):
        gradient = jax.grad(lambda w: jax.nn.softplus(x @ w / 64))(w)
        return gradient / jnp.maximum(1, jnp.linalg.norm(gradient))

    return row, normal(2048, 4096), normal(4096)


@workload("three steps of adapting a shared net to a task, 256 rows")
def adaptation():
    def row(task, w):
        loss = lambda w: jnp.mean((jnp.tanh(task @ w[0] / 6) @ w[1] / 11 - task[:, 0]) ** 2)
        for _ in range(3):
            w = [each - 0.01 * slope for each, slope in zip(w, jax.grad(loss)(w))]
        return loss(w)

    return row, normal(256, 20, 32), [normal(32, 128), normal(128)]


@workload("small convolutional classifier of 28x28 images, 512 rows")
def classifier():
    def row(image, w):
        image = jax.nn.relu(lax.conv(image[None, None], w[0], (2, 2), "SAME"))
        return jax.nn.relu(lax.conv(image, w[1], (2, 2), "SAME")).ravel() @ w[2] / 999

    return row, normal(512, 28, 28), [normal(16, 1, 3, 3), normal(32, 16, 3, 3), normal(1568, 10)]


@workload("20 generations of Life on 64x64, 256 rows")
def life():
    def generation(_, cells):
        around = jax.scipy.signal.convolve2d(cells, jnp.ones((3, 3)), "same") - cells
        return ((around == 3) | ((around == 2) & (cells == 1))).astype(cells.dtype)

    boards = (normal(256, 64, 64) > 0.5).astype(np.float32)
    return lambda cells, _: lax.fori_loop(0, 20, generation, cells).sum(), boards, ()


@workload("random crop and flip of a 72x72x3 image, 512 rows")
def crop():
    def row(args, _):
        corner = jax.random.randint(jax.random.PRNGKey(args[0]), (3,), 0, 8)
        image = lax.dynamic_slice(args[1], (corner[0], corner[1], 0), (64, 64, 3))
        return jnp.where(corner[2] > 3, image[:, ::-1], image)

    return row, (np.arange(512, dtype=np.int32), normal(512, 72, 72, 3)), ()


@workload("bilinear warp of a 128x128 image, 128 rows")
def warp():
    def row(image, _):
        y, x = jnp.meshgrid(jnp.arange(128.0), jnp.arange(128.0), indexing="ij")
        places = [y + 2 * jnp.sin(x / 9 + image[0, 0]), x + 0.1 * y]
        return jax.scipy.ndimage.map_coordinates(image, places, 1)

    return row, normal(128, 128, 128), ()


@workload("overlaps of 200 boxes, 256 rows")
def overlaps():
    def row(boxes, _):
        low, high = boxes[:, :2], boxes[:, :2] + jnp.abs(boxes[:, 2:])
        sides = jnp.minimum(high[:, None], high) - jnp.maximum(low[:, None], low)
        return jnp.maximum(sides, 0).prod(-1).sum(1)

    return row, normal(256, 200, 4), ()


@workload("median of 1,001 numbers, 512 rows")
def median():
    return lambda x, _: jnp.median(x), normal(512, 1001), ()


@workload("singular values of 32x16, 1,024 rows")
def singular_values():
    return lambda x, _: jnp.linalg.svd(x, compute_uv=False), normal(1024, 32, 16), ()


@workload("a ray against 64 shared spheres, 50,000 rows")
def ray_and_spheres():
    def row(direction, spheres):
        along = spheres[:, :3] @ (direction / jnp.linalg.norm(direction))
        depth = along**2 - jnp.sum(spheres[:, :3] ** 2, 1) + spheres[:, 3] ** 2
        return jnp.min(jnp.where(depth > 0, along - jnp.sqrt(jnp.abs(depth)), 99))

    return row, normal(50_000, 3), normal(64, 4)


@workload("projection of a point by a shared camera, 400,000 rows")
def projection():
    def row(point, camera):
        seen = camera[:, :3] @ point + camera[:, 3]
        plane = seen[:2] / (1 + seen[2] ** 2)
        return plane * (1 + 0.1 * jnp.sum(plane**2))

    return row, normal(400_000, 3), normal(3, 4)


@workload("bisection to a tolerance, 100,000 rows")
def bisection():
    def row(target, _):
        def halve(ends):
            middle = (ends[0] + ends[1]) / 2
            is_above = middle + jnp.sin(middle) / 2 > target
            return jnp.where(is_above, ends[0], middle), jnp.where(is_above, middle, ends[1])

        reach = jnp.abs(target) + 1
        return lax.while_loop(lambda ends: ends[1] - ends[0] > 1e-4, halve, (-reach, reach))[0]

    return row, normal(100_000), ()


@workload("value iteration on each row's 4x64x64 model until it settles, 256 rows")
def value_iteration():
    def row(model, _):
        moves, discount = jax.nn.softmax(model), 0.5 + 0.45 * jax.nn.sigmoid(2 * model[0, 0, 0])
        step = lambda s: (jnp.max(model[:, 0] + discount * moves @ s[0], 0), s[0])
        unsettled = lambda s: jnp.abs(s[0] - s[1]).max() > 1e-3
        return lax.while_loop(unsettled, step, (jnp.ones(64), jnp.zeros(64)))[0]

    return row, normal(256, 4, 64, 64), ()


@workload("30 spectral steps of Burgers' equation on 512 points, 256 rows")
def burgers():
    waves = np.arange(257, dtype=np.float32)

    def step(_, u):
        change = jnp.fft.rfft(u) - 0.0005j * waves * jnp.fft.rfft(u * u)
        return jnp.fft.irfft(change * jnp.exp(-1e-4 * waves**2))

    return lambda u, _: lax.fori_loop(0, 30, step, u), normal(256, 512), ()


@workload("discounted returns of 1,000 steps, 4,096 rows")
def returns():
    def row(rewards, _):
        step = lambda later, reward: (reward + 0.99 * later,) * 2
        return lax.scan(step, np.float32(0), rewards, reverse=True)[1]

    return row, normal(4096, 1000), ()


@workload("one step of attention over each row's cache of 512x128, 128 rows")
def cached_attention():
    def row(cache, w):
        return jax.nn.softmax(cache[0] @ (cache[1, -1] @ w) / 128) @ cache[1]

    return row, normal(128, 2, 512, 128), normal(128, 128)


@workload("sum of 50 shared embeddings through a net, 8,192 rows")
def recommender():
    def row(items, w):
        return jax.nn.relu(jnp.asarray(w[0])[items].sum(0) @ w[1] / 40) @ w[2] / 11

    items = np.random.default_rng(0).integers(20_000, size=(8192, 50), dtype=np.int32)
    return row, items, [normal(20_000, 32), normal(32, 128), normal(128)]


@workload("particle filter of 1,024 particles and 20 steps, 128 rows")
def particle_filter():
    def row(seen, cloud):
        def step(particles, y):
            shares = jnp.cumsum(jax.nn.softmax(-((particles - y) ** 2)))
            picked = jnp.interp((jnp.arange(1024) + 0.5) / 1024, shares, particles)
            return 0.9 * picked + 0.3 * cloud, None

        return lax.scan(step, jnp.asarray(cloud), seen)[0].mean()

    # In order, so that rounding cannot pick a very different particle.
    return row, normal(128, 20), np.sort(normal(1024))


@workload("up to 30 rounds of sparse coding in a shared 128x256 basis, 512 rows")
def sparse_coding():
    def row(args, basis):
        def shrink(_, code):
            code = code + (args[1] - basis @ code) @ basis / 800
            return jnp.sign(code) * jnp.maximum(jnp.abs(code) - 1e-3, 0)

        return lax.fori_loop(0, args[0], shrink, jnp.zeros(256))

    return row, (skewed_counts(512, 30), normal(512, 128)), normal(128, 256)
