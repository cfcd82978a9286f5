"""The ports of random programs give the right values and gradients, or raise an error.

The named maps come from tests/maps/grammar.py, and are held to `vmap`, as the maps themselves are.
Each is ported from one call, and then gets other shapes and structures. The shard_maps are held to
the recorded values of real old releases. `nox -s random_ports` makes it a long run.
"""

import collections
import contextlib
import os
import re

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, assume, given, seed, settings
from maps import test_grammar as named
from maps.support import from_definition, make_mesh
from shard_map import programs
from shard_map.test_random_programs import assert_same, recorded

import compat

PROGRAMS = int(os.environ.get("COMPAT_PORTS", 20))
pytestmark = pytest.mark.timeout(180 + 3 * PROGRAMS)
WITH_COMPAT, INNER_XMAP = named.with_compat, named.inner_xmap


def ported(case, body):
    first = WITH_COMPAT(case, lambda x, w, number: x)
    first(np.ones((8, 5, 1)), None, np.arange(8))
    port = from_definition(first, lambda x, w, number: {"y": body(x["a"], w[0], number)})
    return lambda x, w, number: port({"a": x, "b": x}, [w], number)["y"]


@pytest.mark.slow
def test_named_maps(monkeypatch):
    inner = lambda case: lambda f, name: from_definition(INNER_XMAP(case)(f, name))
    monkeypatch.setattr(named, "with_compat", ported)
    monkeypatch.setattr(named, "inner_xmap", inner)
    outcomes, seen, wrong = collections.Counter(), set(), []

    @seed(int(os.environ.get("COMPAT_SEED", 0)))
    @settings(
        max_examples=PROGRAMS,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(named.cases())
    def run(case):
        assume(case.term not in seen)
        seen.add(case.term)
        try:
            want, _ = named.outcome(case, is_reference=True)
        except Exception:  # JAX cannot do everything that the grammar can say
            assume(False)
        try:
            with make_mesh(x=2, y=2) if case.resources is not None else contextlib.nullcontext():
                got, _ = named.outcome(case, is_reference=False)
        except Exception as error:
            outcomes[f"{type(error).__name__}: {str(error)[:60]}"] += 1
            return
        for a, b in zip(got, want, strict=True):
            tolerance = named.TOLERANCES[case.dtype] * np.abs(b[np.isfinite(b)]).max(initial=1)
            if a.shape != b.shape or not np.allclose(a, b, 0, tolerance, equal_nan=True):
                wrong.append(case)
                return
        outcomes["same"] += 1

    run()
    print(outcomes)
    assert not wrong
    assert outcomes["same"] > 0.8 * outcomes.total()


@pytest.mark.slow
def test_shard_maps():
    shard_map = lambda *args, **kwargs: from_definition(compat.shard_map(*args, **kwargs))
    outcomes = collections.Counter()
    for program, wanted in [each.values for each in recorded("returns")][:PROGRAMS]:
        try:
            got = programs.run(program, shard_map)
        except Exception as error:  # the second is the old check of a JAX that still has it
            assert re.search("only a share of the gradient|replication", str(error))
            outcomes["refused"] += 1
        else:
            assert_same(got, wanted)
            outcomes["same"] += 1
    print(outcomes)
    assert outcomes["same"] > 0.7 * outcomes.total()
