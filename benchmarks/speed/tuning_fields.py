"""Of the tuning set: work from physics, vision, signals and other fields."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from workloads import new_set, normal, skewed_counts

WORKLOADS, workload = new_set()


@workload("Lennard-Jones forces among 64 atoms by gradient, 1,024 rows")
def lennard_jones():
    def energy(positions):
        squares = jnp.sum((positions[:, None] - positions) ** 2, -1) + 1
        return jnp.sum(squares**-6 - squares**-3)

    return lambda x, _: jax.grad(energy)(x), 2 * normal(1024, 64, 3), ()


@workload("forward pass of a hidden Markov model of 32 states and 200 steps, 512 rows")
def hidden_markov():
    def row(scores, moves):
        step = lambda now, seen: (jax.nn.logsumexp(now[:, None] + moves, 0) + seen, None)
        return jax.nn.logsumexp(lax.scan(step, scores[0], scores)[0])

    return row, normal(512, 200, 32), normal(32, 32)


@workload("LSTM of 40 steps and width 64, 2,048 rows")
def lstm():
    def row(xs, w):
        def step(state, x):
            put, keep, show, new = jnp.split(jnp.concatenate([state[0], x]) @ w / 10, 4)
            cell = jax.nn.sigmoid(keep) * state[1] + jax.nn.sigmoid(put) * jnp.tanh(new)
            return (jax.nn.sigmoid(show) * jnp.tanh(cell), cell), None

        return lax.scan(step, (jnp.zeros(64), jnp.zeros(64)), xs)[0][0]

    return row, normal(2048, 40, 32), normal(96, 256)


@workload("mixer block on 64 patches of width 96, 512 rows")
def mixer():
    def row(x, w):
        x = x + (jax.nn.gelu(x.T @ w[0] / 8) @ w[0].T / 11).T
        return (x + jax.nn.gelu(x @ w[1] / 10) @ w[1].T / 14).mean(0)

    return row, normal(512, 64, 96), [normal(64, 128), normal(96, 192)]


@workload("perturbed copy of a shared net on a shared batch, 256 rows")
def evolution():
    def row(seed, shared):
        w, batch = shared
        noise = jax.random.normal(jax.random.PRNGKey(seed), w.shape)
        return jnp.mean(jnp.tanh(batch @ (w + 0.1 * noise) / 11) ** 2)

    return row, np.arange(256, dtype=np.int32), [normal(128, 128), normal(64, 128)]


@workload("Laplacian of a shared net at a point, 8,192 rows")
def laplacian():
    def row(x, w):
        net = lambda x: jnp.tanh(jnp.tanh(x @ w[0]) @ w[1] / 8) @ w[2] / 8
        return jnp.trace(jax.hessian(net)(x))

    return row, normal(8192, 3), [normal(3, 64), normal(64, 64), normal(64)]


@workload("100 Runge-Kutta steps of 40 Lorenz variables, 2,048 rows")
def lorenz():
    slope = lambda x: (jnp.roll(x, -1) - jnp.roll(x, 2)) * jnp.roll(x, 1) - x + 8
    step = lambda _, x: x + 0.005 * slope(x + 0.0025 * slope(x))
    return lambda x, _: lax.fori_loop(0, 100, step, x), normal(2048, 40), ()


@workload("eight gates on each row's state of 14 qubits, 128 rows")
def circuit():
    def row(state, gates):
        state = state.reshape((2,) * 14)
        for qubit in range(8):
            state = jnp.moveaxis(jnp.tensordot(gates[qubit], state, (1, qubit)), 0, qubit)
        return jnp.mean(state**2)

    return row, normal(128, 1 << 14), normal(8, 2, 2) / 1.4


@workload("Chamfer distance between clouds of 384 points, 256 rows")
def chamfer():
    def row(clouds, _):
        squares = jnp.sum((clouds[0][:, None] - clouds[1]) ** 2, -1)
        return squares.min(0).mean() + squares.min(1).mean()

    return row, normal(256, 2, 384, 3), ()


@workload("correlations of 64 series of 500 numbers, 512 rows")
def correlations():
    return lambda series, _: jnp.corrcoef(series), normal(512, 64, 500), ()


@workload("QR of 48x24, 1,024 rows")
def orthogonalise():
    return lambda x, _: jnp.abs(jnp.linalg.qr(x)[1]), normal(1024, 48, 24), ()


@workload("5 Gauss-Newton steps fitting 3 numbers to 64 points, 4,096 rows")
def curve_fit():
    def row(seen, _):
        times = jnp.linspace(0, 1, 64)
        errors = lambda p: p[0] * jnp.exp(-p[1] * times) + p[2] - jnp.exp(-times) - seen / 99

        def step(_, p):
            slopes = jax.jacfwd(errors)(p)
            return p - jnp.linalg.solve(slopes.T @ slopes + jnp.eye(3), slopes.T @ errors(p))

        return lax.fori_loop(0, 5, step, jnp.ones(3))

    return row, normal(4096, 64), ()


@workload("Sobel edges of a 128x128 image, 128 rows")
def sobel():
    def row(image, _):
        across = jnp.outer(jnp.array([1.0, 2, 1]), jnp.array([1.0, 0, -1]))
        slopes = lax.conv(image[None, None], jnp.stack([across, across.T])[:, None], (1, 1), "SAME")
        return jnp.sqrt(jnp.sum(slopes[0] ** 2, 0))

    return row, normal(128, 128, 128), ()


@workload("residual block of 32 channels on 16x16, 256 rows")
def residual_block():
    def row(image, w):
        hidden = jax.nn.relu(lax.conv(image[None], w[0], (1, 1), "SAME") / 17)
        return image + lax.conv(hidden, w[1], (1, 1), "SAME")[0] / 17

    return row, normal(256, 32, 16, 16), normal(2, 32, 32, 3, 3)


@workload("halving a 96x96x3 image, 256 rows")
def resize():
    return lambda x, _: jax.image.resize(x, (48, 48, 3), "linear"), normal(256, 96, 96, 3), ()


@workload("autocorrelation of 4,096 numbers by FFT, 512 rows")
def autocorrelation():
    def row(x, _):
        return jnp.fft.irfft(jnp.abs(jnp.fft.rfft(x - x.mean(), 8192)) ** 2)[:64] / 4096

    return row, normal(512, 4096), ()


@workload("nucleus of 2,000 logits, 256 rows")
def nucleus():
    def row(logits, _):
        shares = jnp.sort(jax.nn.softmax(logits))[::-1]
        return jnp.sum(shares * jax.nn.sigmoid(50 * (0.9 - jnp.cumsum(shares))))

    return row, normal(256, 2000), ()


@workload("nearest of 512 shared codes for 32 vectors, 1,024 rows")
def quantise():
    def row(vectors, codes):
        return jnp.min(jnp.sum(codes**2, 1) - 2 * vectors @ codes.T, 1)

    return row, normal(1024, 32, 64), normal(512, 64)


@workload("shortest paths in each row's graph of 64 nodes, 256 rows")
def shortest_paths():
    def through(node, lengths):
        return jnp.minimum(lengths, lengths[:, node, None] + lengths[node])

    return lambda x, _: lax.fori_loop(0, 64, through, jnp.abs(x)), normal(256, 64, 64), ()


@workload("shared sparse matrix of 20,000 entries times a vector, 512 rows")
def sparse_product():
    def row(x, matrix):
        (rows, columns), entries = matrix
        return jax.ops.segment_sum(entries * x[columns], rows, 2000)

    places = np.random.default_rng(0).integers(2000, size=(2, 20_000), dtype=np.int32)
    return row, normal(512, 2000), (places, normal(20_000))


@workload("a step of Adam on each row's 50,000 weights, 128 rows")
def adam():
    def row(state, _):
        weights, gradient, mean, square = state
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square**2 + 0.01 * gradient**2
        return weights - 1e-3 * mean / (jnp.sqrt(square) + 1e-8)

    return row, normal(128, 4, 50_000), ()


@workload("episodes of uneven length in a world of 16 numbers, 4,096 rows")
def episodes():
    def row(args, w):
        step = lambda _, state: 0.9 * state + 0.1 * jnp.tanh(state @ w / 4)
        return lax.fori_loop(0, args[0], step, args[1])

    return row, (skewed_counts(4096, 300), normal(4096, 16)), normal(16, 16)


@workload("a refinement of 8,192 numbers that 1 row in 6 needs, 1,024 rows")
def refinement():
    def row(x, _):
        refine = lambda x: jnp.log1p(jnp.exp(jnp.sin(x) * jnp.cos(x))).mean()
        return lax.cond(x[0] > 1, refine, jnp.mean, x)

    return row, normal(1024, 8192), ()


@workload("area and normal of a triangle, 300,000 rows")
def triangle():
    def row(corners, _):
        across = jnp.cross(corners[1] - corners[0], corners[2] - corners[0])
        length = jnp.linalg.norm(across) + 1e-3
        return jnp.append(across / length, length / 2)

    return row, normal(300_000, 3, 3), ()
