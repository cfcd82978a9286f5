"""A pytest plugin that turns off the maps' CPU-only branches, so that the others run on a CPU."""

import pytest


@pytest.fixture(autouse=True)
def without_cpu_branches(monkeypatch):
    from compat._engine.arrays import results
    from compat._engine.maps import named_program, placement

    for module in (named_program, placement, results):
        monkeypatch.setattr(module, "_is_cpu", lambda *_: False)
