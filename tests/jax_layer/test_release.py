"""What a JAX outside the test matrix is told."""

import ast
import runpy
import subprocess
import sys
import warnings
from pathlib import Path

import jax
import pytest
from packaging.version import Version

from compat._jax import release

ROOT = Path(__file__).parents[2]
MAJOR, MINOR = release.NEWEST_TESTED
NEXT_SERIES = f"{MAJOR}.{MINOR + 1}.0"
(MATRIX,) = (
    ast.literal_eval(statement.value)
    for statement in ast.parse((ROOT / "noxfile.py").read_bytes()).body
    if ast.unparse(statement).startswith("MATRIX =")
)


@pytest.fixture
def notices_under(monkeypatch):
    def load(version):
        monkeypatch.setattr(jax, "__version__", version)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            runpy.run_path(release.__file__)
        return [str(warning.message) for warning in caught]

    return load


def test_the_newest_tested_series_is_the_last_of_the_matrix():
    assert max(map(Version, MATRIX)).release[:2] == release.NEWEST_TESTED


@pytest.mark.parametrize("version", [*MATRIX, f"{MAJOR}.{MINOR}.99"])
def test_a_tested_series_gets_no_notice(version, notices_under):
    assert notices_under(version) == []


@pytest.mark.parametrize("version", [NEXT_SERIES, f"{NEXT_SERIES}.dev20270101", f"{MAJOR + 1}.0.0"])
def test_a_newer_series_is_told_what_was_tested(version, notices_under):
    (notice,) = notices_under(version)
    assert f"JAX {version} is installed" in notice and f"jax=={MAJOR}.{MINOR}.*" in notice


def test_an_older_release_is_refused(notices_under):
    with pytest.raises(ImportError, match=f"needs JAX {MATRIX[0]} or newer"):
        notices_under("0.4.37")


def test_a_program_under_the_runner_gets_the_notice_once(tmp_path):
    (tmp_path / "old.py").write_text(
        "import jax, compat\ncompat.xmap, compat.legacy, jax.soft_pmap\nprint('ran')"
    )
    launch = (
        f"import jax; jax.__version__ = {NEXT_SERIES!r}; from compat._commands import main;"
        f"main(['run', {str(tmp_path / 'old.py')!r}])"
    )
    result = subprocess.run(
        [sys.executable, "-W", "always", "-c", launch], capture_output=True, text=True
    )
    assert result.stdout == "ran\n", result.stderr
    assert result.stderr.count("was tested up to") == 1
