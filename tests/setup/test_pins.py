"""A pin is used wherever it stands, or a note says that it is not."""

import json
from datetime import datetime

import pytest
from packaging.version import Version
from setup.index import notebook

from compat._commands.setup import markers
from compat._commands.setup.errors import SetupError
from compat._commands.setup.reading import read_repository

IMPORT = {"train.py": "import einops"}
OPEN = {"requirements.txt": "einops"}
PIN = "einops==0.3.0"
LOCK = {"default": {"einops": {"version": "==0.3.0", "markers": "python_version >= '3.6'"}}}
PINNED = {
    "a lock with markers": {"Pipfile": '[packages]\neinops="*"', "Pipfile.lock": json.dumps(LOCK)},
    "a constraint with a marker": {
        "requirements.txt": "einops\n-c pins.txt", "pins.txt": f"{PIN}; python_version >= '3.7'"},
    "a second line with a marker": {
        **OPEN, "setup.py": f"""setup(install_requires=["{PIN}; python_version >= '3.7'"])"""},
    "a line for each Python": {
        "requirements.txt": f"einops==0.8; python_version>='3.11'\n{PIN}; python_version<'3.11'"},
    "a line for today's Python": {"requirements.txt": f"{PIN}; python_version >= '3.12'"},
    "a script's list": {**IMPORT, "install.sh": "cd deps; pip install -r a.txt", "deps/a.txt": PIN},
    "a shell variable": {**IMPORT, "install.sh": "V=0.3.0\npip install einops==$V"},
    "a Dockerfile": {**OPEN, "Dockerfile": "ARG V=0.3.0\nRUN pip install einops==${V} black==22"},
    "an extra of the project": {
        "requirements.txt": "-e .[train]",
        "setup.py": f"setup(extras_require=dict(train=['{PIN}'], docs=['sphinx']))"},
    "an extra in pyproject.toml": {
        "requirements.txt": "-e file:.[train]",
        "pyproject.toml": f"[project.optional-dependencies]\ntrain=['{PIN}']\ndocs=['sphinx']"},
    "a dynamic list": {
        "pyproject.toml": "[tool.setuptools.dynamic]\ndependencies={file=['a.txt']}", "a.txt": PIN},
    "Flit": {"pyproject.toml": "[tool.flit.metadata]\nrequires=['einops (==0.3.0)']"},
    "a condition in setup.py": {
        **IMPORT, "setup.py": f"a=[]\nif x: a.append('{PIN}')\nsetup(install_requires=a)"},
    "another dictionary in setup.py": {
        "setup.py": f"setup(name='x', install_requires=['{PIN}'], data=dict(name='einops'))"},
}  # fmt: skip


def settled(folder):
    return markers.settled(
        read_repository(folder), datetime(2022, 10, 1), Version("3.12.1"), "linux"
    )


@pytest.mark.parametrize("case", PINNED)
def test_the_pin_is_used(case, repository):
    assert [*map(str, settled(repository(PINNED[case])).needs)] == [PIN]


@pytest.mark.parametrize(
    "cell",
    [
        "!pip install -r deps.txt",
        "V = '0.3.0'\n!pip install einops=={V}",
        f"!pip install --python-version 3.8 --log out {PIN}",
    ],
)
def test_a_notebooks_pin_is_used(cell, tmp_path):
    (tmp_path / "a.ipynb").write_bytes(notebook(cell))
    (tmp_path / "deps.txt").write_text(PIN)
    assert [*map(str, settled(tmp_path).needs)] == [PIN]


@pytest.mark.parametrize("pythons", ["python_version < '3.11'", "python_version == '3.7'"])
def test_an_export_for_older_pythons_holds(pythons, repository):
    lines = f"flax==0.3.4; {pythons}\n{PIN}; {pythons}"
    found = settled(repository({"requirements.txt": lines}))
    assert ([*map(str, found.needs)], found.notes) == (["flax==0.3.4", PIN], ())


@pytest.mark.parametrize(
    ("required", "readme", "expected"),
    [
        ("jax", "Run `pip install 'jax[tpu]==0.2.12'`. jax==0.3.0 fails.", "jax==0.2.12"),
        ("jax", "We used jax==0.2.12. And jaxlib==0.1.65, kfac-jax==0.0.5.", "jax==0.2.12"),
        ("", "It needs `JAX == 0.2.12` and einops==0.3.0", "jax==0.2.12"),
        ("jax", "One model needs jax==0.2.12, and the other jax==0.3.0.", "jax"),
        ("jax==0.3.0", "We used jax==0.2.12.", "jax==0.3.0"),
        ("jax>=0.3", "We used jax==0.2.12.", "jax>=0.3"),
    ],
)
def test_the_readme_pins_a_jax_that_is_open(required, readme, expected, repository):
    found = settled(repository({"requirements.txt": f"einops\n{required}", "README.md": readme}))
    assert [f"{need.name}{need.specifier}" for need in found.needs] == ["einops", expected]


@pytest.mark.parametrize(
    ("readme", "options", "line"),
    [
        ("We used jax==0.2.12.", [], "0.2.12 (--as, from README.md)"),
        ("We used jax==0.2.12.", ["--as", "0.2.9"], "0.2.9 (--as, as given)"),
        ("", [], "0.2.16 (--as, guessed from the date)"),
    ],
)
def test_the_report_says_where_the_old_jax_came_from(readme, options, line, setup, repository):
    folder = repository({"requirements.txt": "jax", "README.md": readme})
    assert f"Written for JAX {line}" in setup(folder, "--dry-run", *options)[1]


def test_a_lock_does_not_bring_what_is_for_another_platform(repository):
    files = {"requirements.txt": "a; sys_platform == 'win32'\n-c pins.txt", "pins.txt": "a==1"}
    assert settled(repository(files)).needs == ()


def test_a_folder_of_the_repository_is_read_and_not_built(repository):
    folder = repository({"sub/setup.py": f"setup(name='sub', install_requires=['{PIN}'])"})
    (folder / "requirements.txt").write_text(f"sub @ {(folder / 'sub').as_uri()}")
    found = settled(folder)
    assert [*map(str, found.needs)] == [PIN] and folder / "sub" in found.import_roots


def test_a_source_is_pypi_by_its_address(repository):
    pipfile = """
        source = [{name = "main", url = "https://pypi.org/simple"}]
        packages = {rare = {version = "==1", index = "main"}}
        """
    assert [*map(str, settled(repository({"Pipfile": pipfile})).needs)] == ["rare==1"]


@pytest.mark.parametrize(
    ("files", "note"),
    [
        ({"requirements.txt": f"einops\n{PIN}; python_version < '3.7'"}, f"markers: {PIN} (req"),
        ({"a.sh": "V=1\nV=2\npip install einops==$V"}, "a.sh: line 3: skipped `einops==$V`"),
        ({"a.sh": "pip install -r gone.txt"}, "a.sh: line 1: skipped gone.txt"),
        ({**OPEN, "tpu/a.sh": f"pip install {PIN}"}, f"tpu/a.sh has {PIN}, which is not used"),
        ({"requirements.txt": "einops>0.3", "a.sh": f"pip install {PIN}"}, f"a.sh has {PIN}"),
        ({"setup.py": "a=[]\nif x: a+=b\nsetup(install_requires=a)"}, "line 3: install_requires"),
    ],
)
def test_what_is_not_used_is_noted(files, note, repository):
    found = settled(repository(files))
    assert note in "\n".join(found.notes)
    assert not any(need.pin for need in found.needs)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("environment.yml", "dependencies: 3"),
        ("pyproject.toml", "[project]\noptional-dependencies = ['a']"),
        ("pyproject.toml", "[project]\ndependencies = 'flax'"),
        ("Pipfile", "packages = 3"),
        ("requirements.txt", "tqdm; python_version ~= 'abc'"),
    ],
)
def test_an_entry_of_the_wrong_form_names_its_file(name, text, repository):
    with pytest.raises(SetupError, match=f"^{name}: "):
        settled(repository({name: text}))
