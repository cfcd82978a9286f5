"""The corpus gives, under compat, what real old releases gave. See record.py."""

import json

import numpy as np
import pytest
from recorded.corpus import PROGRAMS, encode
from recorded.record import RESULTS

import compat

RECORDED = {path.stem: json.loads(path.read_bytes()) for path in sorted(RESULTS.glob("*.json"))}

pytestmark = [
    pytest.mark.filterwarnings("ignore::compat.VaryingResultWarning"),
    pytest.mark.filterwarnings("ignore:NamedShape.* is being read as the plain shape"),
    pytest.mark.filterwarnings("ignore:backend and device argument on jit"),
]


@pytest.fixture(scope="module", autouse=True)
def old_names():
    compat.install(version="0.3.17")
    yield
    compat.uninstall()


def outcomes(name, kind):
    """What each release that was asked returned, or raised."""
    asked = [release for release in RECORDED if release not in PROGRAMS[name].without]
    found = {r: RECORDED[r][name][kind] for r in asked if kind in RECORDED[r][name]}
    assert found, f"no release {kind} anything, so the program proves nothing"
    return found


def assert_same(got, want, where):
    assert type(got) is type(want), where
    if isinstance(want, dict):
        assert list(got) == list(want), where
        for key in want:
            assert_same(got[key], want[key], f"{where} {key}")
    elif isinstance(want, list) and want and isinstance(want[0], float):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-6, err_msg=where)
    elif isinstance(want, list):
        assert len(got) == len(want), where
        for place, pair in enumerate(zip(got, want)):
            assert_same(*pair, f"{where}[{place}]")
    else:
        assert got == want, where


@pytest.mark.parametrize("name", [name for name in PROGRAMS if not PROGRAMS[name].raises])
def test_same_result(name):
    got = encode(PROGRAMS[name].run())
    for release, want in outcomes(name, "returns").items():
        assert_same(got, want, release)


@pytest.mark.parametrize("name", [name for name in PROGRAMS if PROGRAMS[name].raises])
def test_same_type_of_exception(name):
    with pytest.raises(Exception) as raised:
        PROGRAMS[name].run()
    types = {kind.__name__ for kind in raised.type.__mro__}
    assert set(outcomes(name, "raises").values()) <= types, raised.value
