"""Each map of the examples lowers for GPUs and TPUs. That needs neither, and runs nothing there."""

import runpy
from pathlib import Path
from unittest import mock

import jax
import jax.export
import pytest

import compat
from compat._engine.maps import named_program
from compat._engine.maps.dispatch import _Dispatcher
from compat._jax import at_top_level

EXAMPLES = sorted((Path(__file__).parents[2] / "legacy_examples").glob("*.py"))


@pytest.mark.parametrize(
    "example", [e for e in EXAMPLES if e.stem != "two_hosts"], ids=lambda e: e.stem
)
@pytest.mark.slow
def test_an_example_lowers_for_cuda_and_tpu(example, monkeypatch):
    exported, seen, call = [], set(), _Dispatcher.call

    def export_at_first_call(dispatcher, args, kwargs):
        if dispatcher not in seen and at_top_level():
            seen.add(dispatcher)
            jitted = jax.jit(lambda *args: call(dispatcher, args, kwargs))
            shapes = jax.eval_shape(lambda: args)
            for platform in ("cuda", "tpu"):
                exported.append(jax.export.export(jitted, platforms=[platform])(*shapes))
        return call(dispatcher, args, kwargs)

    monkeypatch.setattr(_Dispatcher, "call", export_at_first_call)
    monkeypatch.setattr(named_program, "_is_cpu", lambda *_: False)
    # Also where JAX still has its own pmap.
    with compat.install(), mock.patch.object(jax, "pmap", compat.pmap):
        runpy.run_path(str(example))
    assert {each.platforms for each in exported} == {("cuda",), ("tpu",)}
    assert max(each.nr_devices for each in exported) == 8
