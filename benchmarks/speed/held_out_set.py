"""Row functions that were written after the thresholds of the block's choice were frozen.

Tune nothing on them. If a threshold changes because of one, move them all to the tuning set and
write new ones.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from workloads import new_set, normal, skewed_counts

WORKLOADS, workload = new_set()


@workload("cross-attention of 16 queries over each row's 256 tokens, 512 rows")
def cross_attention():
    def row(tokens, w):
        keys, values = tokens @ w[0] / 7, tokens @ w[1] / 7
        return jax.nn.softmax(w[2] @ keys.T / 6) @ values

    return row, normal(512, 256, 48), [normal(48, 32), normal(48, 40), normal(16, 32)]


@workload("next-token loss of 16 tokens over 2,048 words, 256 rows")
def language_loss():
    def row(tokens, table):
        logits = jnp.tanh(jnp.asarray(table)[tokens[:-1]]) @ table.T / 8
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), tokens[1:, None], 1).mean()

    tokens = np.random.default_rng(0).integers(2048, size=(256, 17), dtype=np.int32)
    return row, tokens, normal(2048, 64)


@workload("temporal-difference error of a shared Q-network, 16,384 rows")
def q_learning():
    def row(states, w):
        values = lambda s: jax.nn.relu(jax.nn.relu(s @ w[0] / 5) @ w[1] / 11) @ w[2] / 11
        return values(states[0])[0] - 0.99 * values(states[1]).max()

    return row, normal(16_384, 2, 24), [normal(24, 128), normal(128, 128), normal(128, 6)]


@workload("five steps of an attack on a shared classifier of 512 inputs, 1,024 rows")
def attack():
    def row(x, w):
        loss = lambda x: jax.nn.logsumexp(jnp.tanh(x @ w[0] / 22) @ w[1] / 11)
        return lax.fori_loop(0, 5, lambda _, x: x + jnp.tanh(jax.grad(loss)(x)), x)

    return row, normal(1024, 512), [normal(512, 128), normal(128, 10)]


@workload("pooled features of 256 points through a shared net, 256 rows")
def point_net():
    def row(points, w):
        return jax.nn.relu(jax.nn.relu(points @ w[0]) @ w[1] / 8).max(0)

    return row, normal(256, 256, 3), [normal(3, 64), normal(64, 128)]


@workload("20 multiplicative updates factoring 64x48, 512 rows")
def factorise():
    def row(x, _):
        def step(_, factors):
            left, right = factors
            left = left * (x @ right.T) / (left @ (right @ right.T) + 1e-3)
            return left, right * (left.T @ x) / (left.T @ left @ right + 1e-3)

        return lax.fori_loop(0, 20, step, (x[:, :6], x[:6]))[1]

    return row, np.abs(normal(512, 64, 48)), ()


@workload("principal variances of 300 points in 20 dimensions, 512 rows")
def principal_components():
    return lambda x, _: jnp.linalg.eigvalsh(jnp.cov(x.T)), normal(512, 300, 20), ()


@workload("inverse of 8x8, 20,000 rows")
def small_inverse():
    return lambda x, _: jnp.linalg.inv(x + 8 * jnp.eye(8)), normal(20_000, 8, 8), ()


@workload("100 steps of a wave on 2,048 points, 256 rows")
def wave():
    def step(_, pair):
        now, before = pair
        return 1.5 * now - before + 0.25 * (jnp.roll(now, 1) + jnp.roll(now, -1)), now

    return lambda u, _: lax.fori_loop(0, 100, step, (u, u))[0], normal(256, 2048), ()


@workload("50 steps of 96 coupled oscillators, 256 rows")
def oscillators():
    def row(phases, coupling):
        step = lambda _, p: p + 0.001 * jnp.sum(coupling * jnp.sin(p - p[:, None]), 1)
        return lax.fori_loop(0, 50, step, phases)

    return row, normal(256, 96), normal(96, 96)


@workload("epidemic of 365 days in three groups, 8,192 rows")
def epidemic():
    def row(rates, _):
        def day(groups, _):
            caught, cured = (0.3 + rates[0] / 30) * groups[0] * groups[1], 0.1 * groups[1]
            return groups + jnp.stack([-caught, caught - cured, cured]), groups[1]

        return lax.scan(day, jnp.array([0.99, 0.01, 0]), None, length=365)[1]

    return row, normal(8192, 2), ()


@workload("mel features of 8,000 samples, 256 rows")
def mel_features():
    def row(signal, bank):
        power = jnp.abs(jnp.fft.rfft(signal.reshape(25, 320) * jnp.hanning(320))) ** 2
        return jnp.log1p(power @ jnp.abs(bank))

    return row, normal(256, 8000), normal(161, 40)


@workload("structural similarity of 64x64 images, 256 rows")
def similarity():
    def row(pair, _):
        mean = lambda x: jax.scipy.signal.convolve2d(x, jnp.ones((7, 7)) / 49, "valid")
        a, b = pair
        return jnp.mean((mean(a * b) - mean(a) * mean(b)) / (1 + mean(a * a + b * b)))

    return row, normal(256, 2, 64, 64), ()


@workload("three dilated convolutions of 16 channels on 1,024 samples, 128 rows")
def dilated():
    def row(x, w):
        for layer, each in enumerate(w):
            wide = lax.conv_general_dilated(x[None], each, (1,), "SAME", rhs_dilation=(2**layer,))
            x = x + jnp.tanh(wide[0] / 7)
        return x.mean(1)

    return row, normal(128, 16, 1024), normal(3, 16, 16, 3)


@workload("group norm and activation of 32x32x16, 256 rows")
def group_norm():
    def row(x, gain):
        groups = x.reshape(-1, 4, 4)
        groups = (groups - groups.mean((0, 2), keepdims=True)) / groups.std((0, 2), keepdims=True)
        return jax.nn.silu(groups.reshape(x.shape) * gain)

    return row, normal(256, 32, 32, 16), normal(16)


@workload("shuffling 64 patches of 192 numbers, 512 rows")
def shuffle():
    def row(args, _):
        return args[1][jax.random.permutation(jax.random.PRNGKey(args[0]), 64)[:48]]

    return row, (np.arange(512, dtype=np.int32), normal(512, 64, 192)), ()


@workload("depositing 2,000 particles on a 32x32 grid, 512 rows")
def deposit():
    def row(particles, _):
        y, x = (particles[:2] * 5 + 16).astype(int) % 32
        return jnp.zeros((32, 32)).at[y, x].add(particles[2])

    return row, normal(512, 3, 2000), ()


@workload("eight nearest neighbours among 200 points, 256 rows")
def neighbours():
    def row(points, _):
        return lax.top_k(-jnp.sum((points[:, None] - points) ** 2, -1), 8)[0]

    return row, normal(256, 200, 3), ()


@workload("integral over 1,024 nodes, 8,192 rows")
def quadrature():
    def row(p, _):
        nodes = jnp.linspace(0, 1, 1024)
        return jnp.mean(jnp.exp(-((p[0] * nodes) ** 2)) * jnp.cos(p[1] * nodes))

    return row, normal(8192, 2), ()


@workload("worst drawdown of 2,500 returns, 2,048 rows")
def drawdown():
    def row(returns, _):
        wealth = jnp.cumsum(returns) / 50
        return jnp.max(lax.cummax(wealth) - wealth)

    return row, normal(2048, 2500), ()


@workload("rejection sampling of 8 numbers, 8,192 rows")
def rejection():
    def row(seed, _):
        def draw(state):
            key, own = jax.random.split(state[0])
            return key, jax.random.uniform(own, (8,))

        return lax.while_loop(
            lambda s: s[1].max() > 0.8, draw, (jax.random.PRNGKey(seed), jnp.ones(8))
        )[1]

    return row, np.arange(8192, dtype=np.int32), ()


@workload("uneven counts of Jacobi sweeps on each row's 80x80 system, 512 rows")
def jacobi():
    def row(args, _):
        count, matrix = args
        return lax.fori_loop(0, count, lambda _, x: (matrix[0] - matrix @ x) / 20, matrix[1])

    return row, (skewed_counts(512, 80), normal(512, 80, 80)), ()


@workload("one of three losses on 256 numbers, 16,384 rows")
def three_losses():
    def row(x, _):
        losses = [lambda x: x @ x, lambda x: jnp.abs(x).sum(), lambda x: jax.nn.softplus(x).sum()]
        return lax.switch(jnp.argmax(x[:3]), losses, x)

    return row, normal(16_384, 256), ()


@workload("reflection of a ray off a surface, 300,000 rows")
def reflection():
    def row(vectors, light):
        ray, up = vectors[0], vectors[1] / jnp.linalg.norm(vectors[1])
        return jnp.maximum((ray - 2 * (ray @ up) * up) @ light, 0) ** 2 + jnp.abs(up @ light)

    return row, normal(300_000, 2, 3), normal(3)
