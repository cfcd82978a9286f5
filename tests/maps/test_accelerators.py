"""Each map of the examples lowers for GPUs and TPUs. That needs neither, and runs nothing there."""

import runpy
from pathlib import Path

import jax
import jax.export
import pytest

import compat
from compat._maps import named_program
from compat._maps.executable import Executable

EXAMPLES = sorted((Path(__file__).parents[2] / "legacy_examples").glob("*.py"))


@pytest.mark.parametrize(
    "example", [e for e in EXAMPLES if e.stem != "two_hosts"], ids=lambda e: e.stem
)
def test_an_example_lowers_for_cuda_and_tpu(example, monkeypatch):
    exported, lower = [], Executable.lower

    def lower_for_all(executable, leaves):
        lowered = lower(executable, leaves)
        for platform in ("cuda", "tpu"):
            export = jax.export.export(executable._jitted, platforms=[platform])
            exported.append(export(*_abstract_arguments(lowered)))
        return lowered

    monkeypatch.setattr(Executable, "lower", lower_for_all)
    monkeypatch.setattr(named_program, "_is_cpu", lambda *_: False)
    with compat.install():
        monkeypatch.setattr(jax, "pmap", compat.pmap)  # also where JAX still has its own
        runpy.run_path(str(example))
        monkeypatch.undo()
    assert {each.platforms for each in exported} == {("cuda",), ("tpu",)}
    assert max(each.nr_devices for each in exported) == 8


def _abstract_arguments(lowered):
    args, _ = lowered.in_avals
    return jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type), args
    )
