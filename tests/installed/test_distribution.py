"""The copy that `setup` installs is the real distribution, and the tests are run on that."""

import importlib.metadata
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import compat
from compat._commands.setup.exceptions import TAKEN_FOR_GRANTED
from compat._commands.setup.own_copy import pack_wheel
from compat._commands.setup.plan import OUR_NEEDS

CHECKOUT = Path(__file__).parents[2]
INSTALLED = importlib.metadata.distribution("jax-compat")
ORIGIN = json.loads(INSTALLED.read_text("direct_url.json") or "{}")
needs_wheel = pytest.mark.skipif(
    ORIGIN.get("dir_info", {}).get("editable", False), reason="the install is editable"
)


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    wheel = pack_wheel(tmp_path_factory.mktemp("copy"), compat.__version__)
    (found,) = importlib.metadata.distributions(path=[str(wheel)])
    with zipfile.ZipFile(wheel) as archive:
        return found.entry_points, archive.namelist()


def code_among(names):
    return {name for name in names if not any(p in name for p in (".dist-info", ".pyc", "../"))}


@needs_wheel
def test_the_copy_has_the_files_of_the_wheel(copy):
    assert code_among(copy[1]) == code_among(map(str, INSTALLED.files))


@needs_wheel
def test_the_wheel_has_the_modules_of_the_checkout():
    def modules(folder):
        return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.py")}

    assert modules(Path(compat.__file__).parent) == modules(CHECKOUT / "compat")


def test_the_copy_has_the_command_of_the_wheel(copy):
    assert [(e.name, e.value) for e in copy[0]] == [
        (e.name, e.value) for e in INSTALLED.entry_points
    ]


def test_setup_installs_what_every_extra_needs():
    declared = {Requirement(line).name for line in INSTALLED.requires}
    installed = {name for floors in OUR_NEEDS.values() for name in floors}
    assert declared - installed <= {"jax", "jaxlib", "jax-compat", *TAKEN_FOR_GRANTED}


@pytest.mark.parametrize("name", ["compat", "_jax_compat"])
def test_the_guard_refuses_the_checkout(name):
    program = (
        f"import sys; sys.path[:0] = [{str(CHECKOUT)!r}, {str(Path(__file__).parent)!r}];"
        f"import checkout_guard; checkout_guard.refuse(sys.path[0]); import {name}"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "the tests are for the wheel" in done.stderr
