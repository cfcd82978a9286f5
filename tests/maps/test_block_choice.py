"""The block size that is chosen when the user gives none. Its speed is for the benchmarks."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from maps.support import I, assert_close, make_mesh, over, rand

from compat import pdot, soft_pmap, xmap
from compat._engine.maps import named_program

pytestmark = pytest.mark.usefixtures("optimised")


def shaped(*shape, dtype=np.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


def block_of(mapped, *args):
    return mapped.explain(*args).axes[0].block


def temporary_bytes(mapped, *args):
    return mapped.lower(*args).compile().memory_analysis().temp_size_in_bytes


def outer_softmax(x):
    return jax.nn.softmax(jnp.outer(x, x)) @ x


def ragged(x):
    return lax.while_loop(lambda x: x[0] < 3, lambda x: x + 0.1 + 0.05 * jnp.sin(x), x)


def power_iteration(x):
    return lax.fori_loop(0, 20, lambda _, v: jnp.tanh(x @ v / 16), x[0])


def rare_branch(x):
    return lax.cond(x[0, 0] > 1, lambda x: (x @ x @ x).sum(0), lambda x: x[0], x)


@pytest.mark.parametrize(
    ("row", "shape"),
    [
        (outer_softmax, (512,)),
        (ragged, (4096,)),
        (rare_branch, (64, 64)),
        (power_iteration, (192, 192)),
        (lambda x: x @ (x @ (x @ (x @ x[0]))) / 1e4, (192, 192)),
        (lambda x: x[(9 * x).astype(int) % 2048].mean(), (2048,)),
        (lambda x: jnp.convolve(x, x[:5]), (64,)),
    ],
)
@pytest.mark.parametrize("rows", [256, 8 * 37, 293], ids=["even", "prime", "remainder"])
@pytest.mark.slow
def test_rows_that_overflow_the_cache_or_diverge_get_a_loop(row, shape, rows):
    x = rand(rows, *shape) / 2
    assert soft_pmap(row).explain(x).axes[0].steps > 1
    assert_close(soft_pmap(row)(x), jax.vmap(row)(x), 2e-4)


@pytest.mark.parametrize(
    ("row", "shape", "shared"),
    [
        (lambda x, w: jnp.tanh(x @ w), (4096, 512), (512, 512)),
        (lambda x, w: jnp.sin(x) * x.sum(), (500_000, 16), ()),
        (lambda x, w: jnp.tanh(x) + x * w, (2048, 4096), (4096,)),
        (lambda x, w: lax.cond(x > 0, jnp.sqrt, jnp.exp, x), (100_000,), ()),
        (lambda x, w: jnp.abs(x[:, None] - x).prod(-1).sum(1), (4096, 200, 2), ()),
        (lambda x, w: (y := jnp.sin(x)) / y.max(), (4096, 16_384), ()),
        (lambda x, w: lax.conv(x, w, (1, 1), "SAME").sum(), (4096, 1, 8, 32, 32), (32, 8, 3, 3)),
    ],
    ids=[
        "shared weights",
        "tiny rows",
        "elementwise",
        "scalar branch",
        "only reduced",
        "large results",
        "convolution",
    ],
)
def test_work_that_a_loop_would_slow_stays_vectorised(row, shape, shared):
    mapped = soft_pmap(row, in_axes=(0, None))
    assert block_of(mapped, shaped(*shape), shaped(*shared)) == shape[0] // 8


def test_memory_and_program_size_follow_the_block_not_the_rows():
    mapped = soft_pmap(lambda x: outer_softmax(x * jnp.arange(512.0)).sum())
    assert temporary_bytes(mapped, shaped(1_000_000)) < 16 << 20
    small, large = (len(mapped.lower(shaped(n)).as_text()) for n in (1_000, 1_000_000))
    assert large < 1.5 * small


def test_two_names_share_the_cache():
    mapped = xmap(lambda a, b: outer_softmax(a + b).sum(), (I, ["j", ...]), ["i", "j"])
    assert temporary_bytes(mapped, shaped(1000, 512), shaped(1000, 512)) < 32 << 20
    a, b = rand(6, 512) / 4, rand(5, 512) / 4
    want = [[outer_softmax(x + y).sum() for y in b] for x in a]
    assert_close(mapped(a, b), np.array(want), 2e-4)


def test_a_contracted_name_counts_as_no_temporary():
    mapped = xmap(lambda x, w: pdot(x, w, "k"), (["i", "k"], ["k", "j"]), ["i", "j"])
    assert {axis.steps for axis in mapped.explain(shaped(1024, 512), shaped(512, 512)).axes} == {1}


def test_per_example_gradients_are_summed_without_being_built():
    def mean_gradient(x, w):
        return lax.pmean(jax.grad(lambda w: [jnp.tanh(x @ each).sum() for each in w][1])(w), "i")

    x, w = rand(64, 2, 256), [rand(256, 128) / 16, rand(256, 256) / 16]
    mapped = over((), mean_gradient, (I, {}), {})
    want = jax.grad(lambda w: jnp.tanh(x @ w[1]).sum() / 64)(w)
    assert_close(mapped(x, w), want)
    assert temporary_bytes(xmap(mean_gradient, (I, {}), {}), x, w) < 8 * w[1].nbytes


def test_a_name_that_a_collective_uses_stays_vectorised():
    mapped = soft_pmap(lambda x: lax.psum(outer_softmax(x), "i"), "i")
    assert block_of(mapped, shaped(512, 512)) == 64


def test_so_does_one_that_only_a_custom_gradient_uses():
    summed_back = jax.custom_vjp(lambda x: x)
    summed_back.defvjp(lambda x: (x, None), lambda _, g: (lax.psum(g, "i"),))
    row, x = lambda x: outer_softmax(summed_back(x)), rand(64, 512) / 4
    assert block_of(soft_pmap(row, "i"), x) < 8
    want = jax.grad(lambda x: jax.vmap(outer_softmax)(x).sum())(x).sum(0)
    got = jax.grad(lambda x: soft_pmap(row, "i")(x).sum())(x)
    assert_close(got, np.broadcast_to(want, x.shape), 1e-3)


def test_a_custom_gradient_of_a_shared_value_sees_all_rows_at_once():
    clipped = jax.custom_vjp(lambda w: w)
    clipped.defvjp(lambda w: (w, None), lambda _, g: (jnp.clip(g, -0.01, 0.01),))
    row, x = jax.jit(lambda w, x: clipped(w) * outer_softmax(x) ** 2), rand(64, 512) / 4
    assert_close(jax.grad(lambda w: soft_pmap(row, in_axes=(None, 0))(w, x).sum())(1.0), 0.01)


def test_a_custom_gradient_that_fails_is_no_obstacle_until_it_is_needed():
    def refuse(_, g):
        raise NotImplementedError

    row = jax.custom_vjp(outer_softmax)
    row.defvjp(lambda x: (outer_softmax(x), None), refuse)
    x = rand(64, 512) / 4
    assert_close(jax.jit(soft_pmap(row))(x), jax.vmap(outer_softmax)(x), 2e-4)


def test_an_index_inside_a_solver_is_no_obstacle():
    def row(x):
        scale = lambda: lax.axis_index("i") + 1.0
        solve = lambda _, b: b / scale()
        return lax.custom_linear_solve(lambda v: v * scale(), outer_softmax(x), solve)

    x = rand(64, 512) / 4
    assert_close(soft_pmap(row, "i")(x), jax.vmap(outer_softmax)(x) / np.arange(1, 65)[:, None])


def test_gradients_pass_through_a_chosen_loop():
    x = rand(40, 512) / 4
    total = lambda map_: lambda x: jax.nn.relu(map_(outer_softmax)(x)).sum()
    assert_close(jax.grad(total(soft_pmap))(x), jax.grad(total(jax.vmap))(x), 2e-4)


def test_chunk_size_overrides_the_choice():
    assert block_of(soft_pmap(outer_softmax, chunk_size=32), shaped(512, 512)) == 32


def test_an_accelerator_gets_the_widest_block_that_fits(monkeypatch):
    monkeypatch.setattr(named_program, "_is_cpu", lambda *_: False)
    mapped = xmap(lambda x: jnp.outer(x, x) @ x, I, I)  # 1 MB a row, in 4 GB
    assert [block_of(mapped, shaped(rows, 512)) for rows in (3000, 9000)] == [3000, 3000]
    assert block_of(xmap(ragged, I, I), shaped(1000, 4096)) == 1000


@pytest.mark.parametrize("impl", ["rbg", "unsafe_rbg"])
@pytest.mark.slow
def test_no_layout_changes_what_an_rbg_key_draws(impl):
    def row(key):
        return jax.random.normal(jax.random.fold_in(jax.random.split(key)[1], 3), (4,))

    keys = jax.random.split(jax.random.key(0, impl=impl), 20)
    want = np.stack([row(key) for key in keys])
    assert_close(soft_pmap(row)(keys), want)
    with make_mesh(x=2):
        for chunk_size in (None, 1, 4):
            assert_close(xmap(row, I, I, {"i": "x"}, chunk_size=chunk_size)(keys), want)


@pytest.mark.parametrize(("rows", "size"), [(256, 128), (50_000, 3)])
@pytest.mark.slow
def test_lapack_finishes_on_two_devices(rows, size):
    """Vectorised whole, these deadlock on jaxlib 0.10.2 with two cores."""
    program = f"""
import jax.numpy as jnp, numpy as np, compat
x = np.tile(4 * np.eye({size}, dtype=np.float32), ({rows}, 1, 1))
mapped = compat.soft_pmap(lambda x: jnp.linalg.inv(jnp.linalg.cholesky(x)))
for _ in range(5):
    np.testing.assert_allclose(mapped(x), x / 8)
"""
    env = {**os.environ, "XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    subprocess.run([sys.executable, "-c", program], env=env, check=True, timeout=90)
