"""Which old JAX and which libraries `verify` would install. `nox -s verify` builds them."""

import textwrap

import pytest

from compat._commands.setup.errors import SetupError
from compat._commands.setup.reading import read_arguments
from compat._commands.verify import old_jax
from compat._commands.verify.old_libraries import libraries_of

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


def test_without_micromamba_the_error_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match=r"micromamba.*--old-python"):
        old_jax.build("0.3.17", tmp_path / "old")
