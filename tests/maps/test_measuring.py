"""`chunk_size="measure"`. A fake clock decides the timings; real ones are for the benchmarks."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from maps.support import I, assert_close, buffers, make_mesh, no_compilation, rand

import compat
from compat import soft_pmap, xmap
from compat._engine.maps import measuring
from compat._engine.maps.executable import Executable

X = rand(512, 3)


@pytest.fixture
def tried(monkeypatch):
    """The blocks of each timed run. A block is the faster the nearer it is to 4 rows."""
    blocks, timer = [], Executable.timer

    def fake_timer(executable, placed):
        run, layouts = timer(executable, placed), executable.plan.names.logical

        def seconds():
            run()
            blocks.append([layout.block for layout in layouts])
            return 1e-3 + 1e-5 * sum(abs(block - 4) for block in blocks[-1])

        return seconds

    monkeypatch.setattr(Executable, "timer", fake_timer)
    return blocks


def measured(body=lambda x: jnp.sin(x), *args, **options):
    return soft_pmap(lambda *rows: body(*rows), *args, chunk_size="measure", **options)


def test_the_fastest_is_kept_and_explained(tried):
    mapped = measured()
    mapped.eval_shape(jax.ShapeDtypeStruct(X.shape, X.dtype))
    assert not tried
    assert_close(mapped(X), np.sin(X))
    count = len(tried)
    with no_compilation():
        assert_close(mapped(2 * X), np.sin(2 * X))
        text = str(mapped.explain(X))
    assert len(tried) == count and {block for (block,) in tried} == {64, 1, 4, 32}
    assert "  chunk_size=32: 1.28 ms\n" in text and text.endswith("write chunk_size=4")


def test_each_name_is_measured(tried):
    mapped = xmap(jnp.add, (["i"], ["j"]), ["i", "j"], chunk_size="measure")
    assert_close(mapped(X[:16, 0], X[:24, 1]), X[:16, :1] + X[:24, 1])
    assert "write chunk_size={'i': 4, 'j': 4}" in str(mapped.explain(X[:16, 0], X[:24, 1]))


def test_a_donated_input_goes_to_the_real_call(tried):
    with make_mesh(x=2):
        state = xmap(abs, I, I, {"i": "x"})(X)
        step = xmap(lambda x: x + 1, I, I, {"i": "x"}, donate_argnums=0, chunk_size="measure")
        before, result = buffers(state), step(state)
    assert tried and buffers(result) == before
    assert_close(result, abs(X) + 1)


@pytest.mark.parametrize("kind", ["debug", "pure"])
def test_a_callback_is_not_repeated(tried, kind):
    seen = []
    note = lambda x: seen.append(x) or x
    ask = jax.debug.callback if kind == "debug" else None
    pure = lambda note, x: jax.pure_callback(note, x, x, vmap_method="sequential")
    jax.block_until_ready(measured(lambda x: ((ask or pure)(note, x), x))(X[:16]))
    jax.effects_barrier()
    assert (len(seen), tried) == (16, [])


def test_under_a_trace_or_with_a_collective_nothing_is_timed(tried):
    assert_close(jax.jit(measured())(X), np.sin(X))
    assert_close(measured(lambda x: x - jax.lax.pmean(x, "i"), "i")(X), X - X.mean(0))
    assert not tried


def test_no_candidate_passes_the_memory_cap(tried, monkeypatch):
    monkeypatch.setattr(
        "compat._engine.lowering.stage3_choose_blocks.choice._MEMORY_BYTES", 8 << 14
    )
    measured(lambda x: jnp.outer(x, x) @ x)(rand(512, 64))  # 16 KB a row
    assert max(tried) == [8]


def test_it_stops_when_the_budget_is_spent(tried, monkeypatch):
    monkeypatch.setattr(measuring, "_BUDGET_SECONDS", -1)
    assert_close(measured()(X), np.sin(X))
    assert tried == [[64]]


@pytest.mark.parametrize(("seconds", "is_tried"), [(0.01, True), (1.0, False)])
def test_a_convolution_is_looped_only_if_a_slow_run_fits_the_budget(monkeypatch, seconds, is_tried):
    monkeypatch.setattr(Executable, "timer", lambda *_: lambda: seconds)
    mapped = measured(lambda x: jax.lax.conv(x, x, (1,), "SAME"))
    assert (len(mapped.explain(rand(16, 4, 4, 3)).plan.timings) > 1) == is_tried


def test_a_body_that_is_traced_at_every_call_is_measured_once(tried):
    with compat.install("0.2.12"):
        mapped = measured()
        mapped(X)
        count = len(tried)
        assert mapped.explain(X).axes[0].block == 4
    assert len(tried) == count


def test_the_runner_can_make_it_the_default(tmp_path):
    (tmp_path / "old.py").write_text(
        "import jax, numpy as np\nprint(jax.soft_pmap(abs).explain(np.ones(64)))"
    )
    command = [sys.executable, "-m", "compat", "run", "--chunk-size=measure", tmp_path / "old.py"]
    assert "to measure no more" in subprocess.check_output(command, text=True)


def test_another_word_is_refused():
    with pytest.raises(ValueError, match="or \"measure\"; got 'fast'"):
        soft_pmap(abs, chunk_size="fast")
