"""The programs of `cases.py` against what real old releases gave."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from shard_map import cases

import compat
from compat.legacy import replication

RECORDED = json.loads(cases.RECORDED.read_text())
OURS = SimpleNamespace(
    shard_map=compat.shard_map, pjit=compat.pjit, Mesh=compat.Mesh, **vars(replication)
)
#: Before 0.4.16, these took the gradient from outside as with check_rep=False.
CHANGED_IN_0_4_16 = ["clipped_gradient_of_a_weight", "rule_after_all_gather"]
#: MIGRATION.md lists this limit.
CANNOT_MIX_MESHES = SpecifierSet(">=0.5,<0.9.2")
REFUSED = ("false_claim", "primitive_without", "branch_in_python_on_a_shard")


def assert_same(got, wanted):
    assert not isinstance(got, str), got
    for ours, theirs in zip(got, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=5e-6)


@pytest.mark.parametrize("name", cases.CASES)
def test_a_program_does_what_the_last_release_to_run_it_did(name):
    outcomes = [RECORDED[name][release] for release in sorted(RECORDED[name], key=Version)]
    if name.endswith("on_the_mesh") and Version(cases.jax.__version__) in CANNOT_MIX_MESHES:
        with pytest.raises(ValueError, match=r"[Mm]esh"):
            cases.CASES[name](OURS)
    elif values := [outcome for outcome in outcomes if not isinstance(outcome, str)]:
        leaves = cases.jax.tree.leaves(cases.CASES[name](OURS))
        assert_same([np.ravel(leaf) for leaf in leaves], values[-1])
    else:
        assert name.startswith(REFUSED), "no release ran it, so it shows nothing"
        with pytest.raises(Exception) as raised:
            cases.CASES[name](OURS)
        assert outcomes[-1] in [kind.__name__ for kind in raised.type.__mro__]


@pytest.mark.parametrize("name", CHANGED_IN_0_4_16)
def test_the_first_releases_keep_their_own_gradients(name):
    assert RECORDED[name]["0.4.13"] != RECORDED[name]["0.4.30"]
    with compat.install("0.4.13"):
        assert_same(cases.outcome(name, OURS), RECORDED[name]["0.4.13"])
