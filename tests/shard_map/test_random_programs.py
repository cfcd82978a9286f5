"""Random programs against what real JAX 0.4.30 and 0.4.38 gave.

COMPAT_SHARD_MAPS names another file from `record.py`, for a long run.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from shard_map import programs

import compat

FILE = Path(os.environ.get("COMPAT_SHARD_MAPS") or Path(__file__).with_name("recorded.jsonl"))


def recorded(kind):
    """The programs with this outcome. A value from any release outweighs another's error."""
    for number, line in enumerate(FILE.read_text().splitlines(), 1):
        program, by_release = json.loads(line)
        outcomes = [each[kind] for each in by_release.values() if kind in each]
        if outcomes and (kind == "returns" or all("returns" not in e for e in by_release.values())):
            program = programs.Program(*programs.as_tuples(program))
            yield pytest.param(program, outcomes, id=f"line {number}")


@pytest.mark.parametrize(("program", "outcomes"), list(recorded("returns")))
@pytest.mark.slow
def test_a_program_gives_what_the_old_releases_gave(program, outcomes, monkeypatch):
    assert_same(programs.run(program, compat.shard_map), outcomes)
    if program.check_rep and program.outside in programs.REVERSE_OUTSIDE:
        # The way taken for a body that JAX's own check cannot follow.
        monkeypatch.setattr(sys.modules[compat.shard_map.__module__], "can_be_typed", never)
        assert_same(programs.run(program, compat.shard_map), outcomes)


def never(*args):
    return False


def assert_same(got, outcomes):
    for wanted in outcomes:
        for ours, theirs in zip(got, wanted, strict=True):
            tolerance = 2e-5 * np.nanmax(np.abs(theirs), initial=1)
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)


@pytest.mark.parametrize(("program", "outcomes"), list(recorded("refuses_claim")))
def test_a_claim_that_they_refused_is_refused_unless_it_is_true(program, outcomes):
    try:
        programs.run(program, compat.shard_map)
    except ValueError as error:
        assert "require replication" in str(error)
        return
    # We also know that the result of all_gather is replicated, as the first releases did.
    split = program._replace(result="split", outside="jit")
    blocks = np.reshape(programs.run(split, compat.shard_map), (2, 2, 2))
    first = blocks[:1, :1] if program.axes == ("x", "y") else blocks[:1]
    np.testing.assert_array_equal(blocks, np.broadcast_to(first, blocks.shape))
