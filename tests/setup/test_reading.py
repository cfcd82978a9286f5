"""Requirements are read as people write them, and none of the repository's code is run."""

import os
import subprocess

import pytest
from packaging.markers import Marker
from packaging.requirements import Requirement
from setup.index import notebook

from compat._commands.setup.errors import SetupError
from compat._commands.setup.reading import read_arguments, read_repository

FLAX = "git+https://github.com/google/flax.git"
#: For each way of writing, the files and what they ask for.
CASES = {
    "comments, options and continued lines": (
        {
            "requirements.txt": """
                # the model
                -f https://example.org/jax_releases.html
                Flax == 0.3.3  # pinned
                jax[tpu]>=0.2.16 -f https://example.org/libtpu.html
                dm_haiku==0.0.5 \\
                    --hash=sha256:00
                """
        },
        ["flax==0.3.3", "jax[tpu]>=0.2.16", "dm-haiku==0.0.5"],
    ),
    "the README's commands, for what is imported": (
        {
            "README.md": "Run `pip install rare==1.2` and relax.\n```\n$ pip install black\n```",
            "train.py": "import rare, relax",
        },
        ["rare==1.2"],
    ),
    "names that end in a digit": (
        {"requirements.txt": "Jinja2<3.0\nboto3 >=1.2 <2 !=1.5\nurllib3!=2.0"},
        ["jinja2<3.0", "boto3>=1.2,<2,!=1.5", "urllib3!=2.0"],
    ),
    "BOM and CRLF": ({"requirements.txt": b"\xef\xbb\xbfflax\r\nchex\r\n"}, ["flax", "chex"]),
    "PowerShell's UTF-16": ({"requirements.txt": "flax\r\n".encode("utf-16")}, ["flax"]),
    "what only old pip took": (
        {"requirements.txt": "flax>=0.3.*\nchex>=0.0.7<0.1"},
        ["flax>=0.3", "chex>=0.0.7,<0.1"],
    ),
    "includes, even in a circle": (
        {"requirements.txt": "-r more/a.txt\nflax", "more/a.txt": "chex\n-r ../requirements.txt"},
        ["chex", "flax"],
    ),
    "constraints": (
        {"requirements.txt": "flax\n-c pins.txt", "pins.txt": "flax==0.3.3\nchex==0.0.7"},
        ["flax==0.3.3"],
    ),
    "URLs": (
        {"requirements.txt": f"{FLAX}@v0.3.3\n-e git+https://example.org/a/b.git#egg=tool"},
        [f"flax @ {FLAX}@v0.3.3", "tool @ git+https://example.org/a/b.git"],
    ),
    "a project in a subfolder": (
        {"requirements.txt": "-e ./lib", "lib/setup.py": "setup(install_requires=['chex'])"},
        ["chex"],
    ),
    "the only list is in a subfolder": ({"model/requirements.txt": "flax"}, ["flax"]),
    "a developer's list counts only for what is imported": (
        {"requirements.txt": "flax", "requirements-dev.txt": "sphinx\nchex==0.0.7",
         "a.py": "import chex"},
        ["flax", "chex==0.0.7"],
    ),
    "pyproject.toml": (
        {
            "pyproject.toml": """
                [project]
                name = "model"
                dependencies = ["flax~=0.6.0"]
                optional-dependencies = {docs = ["sphinx"]}
                """
        },
        ["flax~=0.6.0"],
    ),
    "Poetry, with its lock": (
        {
            "pyproject.toml": """
                [tool.poetry.dependencies]
                python = "^3.8"
                flax = "^0.3.4"
                chex = {version = "~0.0.7"}
                optax = "*"
                """,
            "poetry.lock": '[[package]]\nname = "optax"\nversion = "0.0.9"',
        },
        ["flax>=0.3.4,==0.3.*", "chex>=0.0.7,==0.0.*", "optax==0.0.9"],
    ),
    "Pipfile": ({"Pipfile": '[packages]\nflax = "==0.3.3"\nchex = "*"'}, ["flax==0.3.3", "chex"]),
    "setup.cfg": (
        {"setup.cfg": "[options]\ninstall_requires =\n  flax==0.6.3\n  jax  # any"},
        ["flax==0.6.3", "jax"],
    ),
    "setup.py with names and sums": (
        {
            "setup.py": """
                PIN = "0.3.3"
                base = [f"flax=={PIN}"]
                base += ["chex"]
                setuptools.setup(name="model", install_requires=base + ["optax"])
                """
        },
        ["flax==0.3.3", "chex", "optax"],
    ),
    "a Python among the packages": (
        {"setup.py": """setup(install_requires=['python_version>="3.6"', 'python>=3', 'flax'])"""},
        ["flax"],
    ),
    "setup.py that reads a file": (
        {"setup.py": "setup(install_requires=open('deps.txt').readlines())", "deps.txt": "flax"},
        ["flax"],
    ),
    "environment.yml": (
        {
            "environment.yml": """
                dependencies:
                  - python=3.8
                  - cudatoolkit=11.3
                  - conda-forge::numpy=1.21
                  - pytorch=1.13.0=py3.8_0
                  - pip:
                      - -f https://example.org/jax_releases.html
                      - flax==0.6.0
                """
        },
        ["flax==0.6.0", "numpy==1.21.*", "torch==1.13.0"],
    ),
    "conda's export": (
        {"requirements.txt": "zlib=1.2.11=h7b6447c_3\nflax=0.3.3=pypi_0"},
        ["flax==0.3.3"],
    ),
    "a script that installs": (
        {"install.sh": "pip3 install -U 'jax[tpu]==0.2.12' $MORE htop", "a.py": "import jax"},
        ["jax[tpu]==0.2.12"],
    ),
    "a script that clones and installs": (
        {"install.sh": f"git clone {FLAX[4:]} lib\ncd lib && git checkout v0.3.3\n"
                       "pip install -e . > log\ncd ..\ngit clone -b v1 https://example.org/a/tool\n"
                       "pip install -e tool 2>&1",
         "a.py": "import flax, tool"},
        [f"flax @ {FLAX}@v0.3.3", "tool @ git+https://example.org/a/tool@v1"],
    ),
    "Pipfile.lock": (
        {"Pipfile": '[packages]\nflax = "*"',
         "Pipfile.lock": '{"default": {"flax": {"version": "==0.3.3"}, "a": {"version": "==1"}}}'},
        ["flax==0.3.3"],
    ),
    "Pipfile.lock alone": (
        {"Pipfile.lock": '{"default": {"flax": {"version": "==0.3.3", "index": "pypi"}}}'},
        ["flax==0.3.3"],
    ),
    "Poetry's and Pipenv's places": (
        {
            "Pipfile": """
                [packages]
                a = {git = "git@example.org:x/a.git", ref = "v1", subdirectory = "python"}
                b = {file = "https://example.org/b-1.0.zip"}
                private = {version = "*", index = "company"}
                torch = {version = "==1.9", source = "pytorch"}
                """
        },
        ["a @ git+ssh://git@example.org/x/a.git@v1#subdirectory=python",
         "b @ https://example.org/b-1.0.zip", "torch==1.9"],
    ),
    "conda's names without evidence": (
        {"environment.yml": "dependencies: [snappy=1.1.8, jpeg=9e, icu, scipy=1.7.1, pytables]"},
        ["scipy==1.7.1", "tables"],
    ),
    "a notebook beside the code is not read": (
        {"demo.ipynb": notebook("!pip install torch", "import chex")}, []
    ),
    "an import whose package has a longer name": (
        {"requirements.txt": "flax", "requirements-train.txt": "neptune-client==0.16\nsphinx",
         "a.py": "from neptune import new"},
        ["flax", "neptune-client==0.16"],
    ),
    "imports alone": (
        {"a.py": "import os, yaml, b\nfrom haiku import nets\ndef f(): import torch", "b.py": ""},
        ["dm-haiku", "pyyaml"],
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_requirements_are_read(case, repository):
    files, expected = CASES[case]
    needs = read_repository(repository(files)).needs
    assert {Requirement(str(need)) for need in needs} == set(map(Requirement, expected))


@pytest.mark.parametrize(
    ("platform", "python", "expected"),
    [
        ("linux", "3.7", {"flax==0.3.0", "linux-only"}),
        ("darwin", "3.12", {"flax==0.6.0", "mac-only"}),
    ],
)
def test_conditions_become_markers(platform, python, expected, repository):
    poetry = """
        [tool.poetry.dependencies]
        flax = [{version = "0.3.0", python = "<3.8"}, {version = "0.6.0", python = "^3.8"}]
        linux-only = {version = "*", platform = "linux"}
        """
    pipfile = """[packages]\nmac-only = {version = "*", sys_platform = "== 'darwin'"}"""
    needs = read_repository(repository({"pyproject.toml": poetry, "Pipfile": pipfile})).needs
    machine = {"sys_platform": platform, "python_version": python}
    assert {str(need) for need in needs if Marker(need.marker).evaluate(machine)} == expected


def test_contradictory_pins_are_noted(repository):
    files = {"requirements.txt": "flax==0.3.3", "setup.py": "setup(install_requires=['flax>=0.4'])"}
    (note,) = read_repository(repository(files)).notes
    assert note == "setup.py asks for flax>=0.4, but flax==0.3.3 of requirements.txt is used"


def test_a_notebook_alone_is_a_repository(tmp_path):
    cells = [
        '!pip install -q "jax==0.3.17" \\\n  flax==0.5.3 > /dev/null\nprint("pip install no")',
        "%%bash\npip3 install --upgrade-strategy eager einops; ls",
        "%pip install chex\nimport optax\n%time f()",
    ]
    (tmp_path / "old.ipynb").write_bytes(notebook(*cells))
    found = read_repository(tmp_path)
    assert {*map(str, found.needs)} == {"jax==0.3.17", "flax==0.5.3", "einops", "chex", "optax"}
    assert found.script == "old.ipynb"


def test_setup_py_is_not_run_and_what_it_computes_is_noted(repository, tmp_path):
    mark = tmp_path / "ran"
    source = f"open({str(mark)!r}, 'w')\nsetup(install_requires=['flax', pick()])"
    found = read_repository(repository({"setup.py": source}))
    assert not mark.exists()
    assert [need.name for need in found.needs] == ["flax"]
    assert "install_requires is computed" in found.notes[0]


def test_the_package_of_an_unknown_import_is_not_guessed(repository):
    found = read_repository(repository({"a.py": "import private_helpers"}))
    assert (found.needs, found.unknown_imports) == ((), ("private_helpers",))


def test_a_clone_that_imports_itself_by_name_is_imported_from_outside(repository):
    folder = repository({"model/train.py": "from model import layers", "model/layers.py": ""})
    assert folder in read_repository(folder / "model").import_roots
    assert folder.parent not in read_repository(folder).import_roots


def test_an_environment_in_the_folder_is_not_read(repository):
    files = {"env/pyvenv.cfg": "", "env/requirements.txt": "flax", "env/a.py": "import chex"}
    assert read_repository(repository(files)).needs == ()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("requirements.txt", "flax 0.3.3", "'flax 0.3.3' is not a requirement"),
        ("requirements.txt", "-r gone.txt", "gone.txt"),
        ("pyproject.toml", "[project", "not TOML"),
        ("environment.yml", "a: [", "not YAML"),
        ("Pipfile.lock", "[", "JSON"),
        ("setup.cfg", "install_requires = flax", "section"),
    ],
)
def test_a_damaged_file_is_named(name, text, cause, repository):
    with pytest.raises(SetupError, match=f"(?s){name}: .*{cause}"):
        read_repository(repository({name: text}))


def test_the_date_is_that_of_the_last_commit_or_else_of_the_files(repository):
    folder = repository({})
    assert f"{read_repository(folder).date:%F}" == "2021-07-01"
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    variables = {**os.environ, "GIT_COMMITTER_DATE": "2022-02-03T12:00:00Z"}
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Start"]):
        subprocess.run([*git, *command], cwd=folder, env=variables, check=True)
    assert f"{read_repository(folder).date:%F}" == "2022-02-03"


def test_a_file_deep_in_a_package_does_not_hide_a_declared_package(repository):
    files = {"app/__init__.py": "", "app/games.py": "", "app/tools.py": ""}
    folder = repository({**files, "requirements.txt": "games", "train.py": "import games, tools"})
    assert [each.module for each in read_repository(folder).imports] == ["games", "tools"]


def test_an_import_that_may_not_run_counts_only_for_a_required_package(repository):
    program = """
        if TYPE_CHECKING: import chex
        elif new: from optax import contrib
        if has_torch(): import torch
        else: from einops import gone
        try: import flax
        except ImportError: pass
        def log(): import wandb.sdk
        if __name__ == "__main__":
            from absl import app
        """
    listed = "chex\noptax\neinops\nflax\nwandb"
    found = read_repository(repository({"requirements.txt": listed, "train.py": program}))
    assert {each.path for each in found.imports} == {"absl.app", "einops", "optax", "wandb"}


@pytest.mark.parametrize("script", ["games/train.py", "games/examples/train.py"])
def test_a_folder_does_not_hide_the_package_that_is_added(script, repository):
    folder = (repository({script: "import games"}) / script).parent
    found = read_repository(folder, added=read_arguments(["games==1.0"]))
    assert [each.module for each in found.imports] == ["games"]
    assert found.import_roots == (folder,)
