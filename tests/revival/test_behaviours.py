"""The rows for changed behaviour, and how the runner restores them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import compat
from compat._moves import CHANGES


def take_beyond_the_end(take=None):
    return float((take or jnp.take)(jnp.arange(3.0), 9))


def test_no_name_has_two_rows():
    assert len({change.name for change in CHANGES}) == len(CHANGES)


@pytest.mark.parametrize("change", CHANGES, ids=lambda change: change.name)
def test_row_is_restored_or_says_why_not(change):
    assert bool(change.restorer) != bool(change.why_not)


def test_only_a_version_older_than_the_change_restores_it():
    jitted = jax.jit(lambda x, i: jnp.take(x, i))
    assert np.isnan(take_beyond_the_end(jitted))
    with compat.install("0.3.7"):
        kept = jnp.take
        assert take_beyond_the_end() == take_beyond_the_end(jitted) == 2
        with compat.install("0.3.8"):
            assert np.isnan(take_beyond_the_end())
        assert take_beyond_the_end(kept) == 2
    assert np.isnan([take_beyond_the_end(take) for take in (jnp.take, kept, jitted)]).all()
