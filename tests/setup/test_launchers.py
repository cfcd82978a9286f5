"""The repository's console scripts are in the environment, though it is never built."""

import subprocess

import pytest

from compat._commands.setup.reading import read_repository

DECLARED = [
    ("pyproject.toml", "[project.scripts]\nfit = 'mine.app:cli'"),
    ("pyproject.toml", "[tool.poetry.scripts]\nfit = 'mine.app:cli'"),
    ("pyproject.toml", "[tool.flit.scripts]\nfit = 'mine.app:cli'"),
    ("setup.cfg", "[options.entry_points]\nconsole_scripts =\n  fit = mine.app:cli [plots]"),
    ("setup.py", "setup(entry_points={'console_scripts': ['fit=mine.app:cli'], 'a': ['b=c:d']})"),
    ("setup.py", "E = '''\n [console_scripts]\n fit = mine.app:cli\n [a]\n b=c:d'''\n"
                 "setup(entry_points=E)"),
]  # fmt: skip


@pytest.mark.parametrize(("name", "text"), DECLARED)
def test_each_way_to_declare_one_is_read(name, text, repository):
    found = read_repository(repository({name: text}))
    assert (found.console_scripts, found.notes) == ({"fit": "mine.app:cli"}, ())


@pytest.mark.parametrize(
    ("entry_points", "note"),
    [
        ("{'console_scripts': ['../fit = a:b']}", "'../fit = a:b'"),
        ("{'console_scripts': ['fit = a:b()']}", "'fit = a:b()'"),
        ("{'console_scripts': find()}", "line 1: entry_points is computed"),
        ("find()", "line 1: entry_points is computed"),
    ],
)
def test_one_that_cannot_be_written_is_noted(entry_points, note, repository):
    found = read_repository(repository({"setup.py": f"setup(entry_points={entry_points})"}))
    assert not found.console_scripts and note in found.notes[0]


def test_a_launcher_runs_under_the_runner_and_replaces_nothing(setup, repository):
    program = """
        import os, sys
        class App:
            def cli():
                print(os.environ["JAX_COMPAT_AS"], sys.argv[1:])
                return 3
        """
    scripts = [f"{name} = mine:App.cli" for name in ("fit", "python", "jax-compat")]
    build = f"open(__file__ + '.ran', 'w')\nsetup(entry_points=dict(console_scripts={scripts}))"
    files = {"setup.py": build, "src/mine.py": program}
    folder = repository({**files, "train.py": "import subprocess; subprocess.run('fit')"})
    code, output = setup(folder)
    assert code == 0 and not (folder / "setup.py.ran").exists(), output
    assert "too: .venv/bin/fit." in output and "already: jax-compat, python." in output

    def run(name, *arguments):
        command = [folder / ".venv/bin" / name, *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        return done.returncode, done.stdout

    assert run("fit", "--", "--as", "a b") == (3, "0.2.16 ['--', '--as', 'a b']\n")
    assert run("jax-compat", "run", "--as", "0.4.1", "train.py") == (0, "0.4.1 []\n")
