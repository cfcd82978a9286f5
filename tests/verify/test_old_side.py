"""Which old JAX and which libraries `verify` would install. `nox -s verify` builds them."""

import platform
import sysconfig
import textwrap
import venv
from pathlib import Path

import pytest

from compat._commands.setup.errors import SetupError
from compat._commands.setup.reading import read_arguments
from compat._commands.verify import old_choice, old_jax
from compat._commands.verify.old_libraries import Libraries, libraries_of

FILES = {
    "repo/requirements.txt": "jax~=0.2.12\ndm-haiku==0.0.5\nchex==0.0.8\nray==1.4.1\nnumpy==1.19\n",
    "repo/train.py": "import jax, numpy\nfrom model import layers\n",
    "repo/serve.py": "import ray\n",
    "repo/model/__init__.py": "",
    "repo/model/layers.py": "from . import norm\ndef build():\n    import optax\n",
    "repo/model/norm.py": "import haiku, os.path, unheard_of, pytest\n",
    "elsewhere/drive.py": "import model.norm\n",
}


@pytest.fixture
def needs(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text))
    monkeypatch.chdir(tmp_path / "repo")

    def needs(*command, is_module=False, added=(), only_installed=False):
        found = libraries_of(
            command, is_module, read_arguments(added), only_installed=only_installed
        )
        return [str(need) for need in found.needs], [str(need) for need in found.constraints]

    return needs


def test_the_libraries_are_those_that_the_program_reaches_at_the_repositorys_pins(needs):
    expected = ["dm-haiku==0.0.5", "optax", "pytest"], ["chex==0.0.8", "ray==1.4.1"]
    assert needs("train.py") == needs("model.layers", is_module=True) == expected


def test_a_driver_gets_the_pins_of_the_checkout_that_it_is_given(needs):
    assert needs("../elsewhere/drive.py", ".")[0] == ["dm-haiku==0.0.5", "pytest"]


def test_what_this_python_lacks_is_left_out_unless_it_is_added(needs):
    assert needs("serve.py", only_installed=True)[0] == []
    assert needs("serve.py", only_installed=True, added=["ray==2.0"])[0] == ["ray==2.0"]


@pytest.mark.parametrize(
    ("wanted", "nearest"),
    [("0.1.77", "0.2.12"), ("0.2.27", "0.2.28"), ("0.3", "0.3.15"), ("0.6.2", "0.4.30")],
)
def test_the_nearest_release_stands_in(wanted, nearest):
    assert old_jax.nearest_release(wanted) == nearest
    assert old_jax.nearest_release(nearest) == nearest


def test_the_old_side_gets_what_setup_locked(needs):
    Path("requirements-jax-compat.txt").write_text(
        "# Written by `jax-compat setup`\njax==0.12.2  # was ~=0.2.12: today's\noptax==0.1.3\n"
        "dm-tree==0.1.8  # was 0.1.6: it has compiled code\nchex==0.1.5\n"
    )
    found = libraries_of(["train.py"], False, read_arguments(["chex==0.1"]), only_installed=False)
    assert [*map(str, found.locked)] == ["optax==0.1.3", "dm-tree==0.1.6"]


@pytest.fixture
def machine(monkeypatch):
    def machine(system, processor):
        monkeypatch.setattr(platform, "system", lambda: system)
        monkeypatch.setattr(platform, "machine", lambda: processor)

    machine("Linux", "x86_64")
    return machine


@pytest.mark.parametrize(
    ("system", "processor", "release"),
    [("Darwin", "arm64", "0.2.12"), ("Linux", "aarch64", "0.3.25"), ("Windows", "AMD64", "0.4.30")],
)
def test_a_machine_with_no_old_jaxlib_is_told_the_way_round(machine, system, processor, release):
    machine(system, processor)
    with pytest.raises(SetupError, match=f"no jaxlib for JAX {release} on {system}.*--against"):
        old_jax.releases_to_try(release)


@pytest.mark.parametrize(
    ("requires", "source", "reason"),
    [
        ("jax>=0.4", "", "lib 1 needs jax>=0.4"),
        ("jax", "raise AttributeError(\"module 'jax' has no attribute 'Array'\")", "importing lib"),
    ],
)
def test_a_release_that_a_library_refuses_is_passed_over(
    tmp_path, monkeypatch, machine, requires, source, reason
):
    def build(release, *_):
        site = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": tmp_path / release}))
        venv.create(tmp_path / release, symlinks=True)
        (info := site / "lib-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: lib\nVersion: 1\nRequires-Dist: {requires}\n")
        (info / "RECORD").write_text("lib.py,,\n")
        (site / "lib.py").write_text(source * (release == "0.3.25"))
        return tmp_path / release / "bin/python"

    monkeypatch.setattr(old_choice, "old_python", build)
    libraries = Libraries((), (), (), modules=("lib.layers",))
    release, _, notes = old_choice.working_python("0.3.21", libraries, print)
    assert release == "0.4.3" and "JAX 0.3.25 does not suit" in notes[0] and reason in notes[0]


def test_without_micromamba_the_error_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match=r"micromamba.*--old-python"):
        old_jax.build("0.3.17", tmp_path / "old")
