"""`setup` imports what the repository imports, and repairs or reports what fails."""

import re
import shlex
import subprocess

import pytest
from setup.index import NEW_PYTHONS

from compat._catalog import libraries
from compat._commands.setup import checking
from compat._commands.setup.readiness import obstacles
from compat._commands.setup.reading import Import, read_repository
from compat._commands.setup.repair import Outcome

pytestmark = pytest.mark.slow

BROKEN = "raise ValueError('built for another day')"


@pytest.fixture(scope="module", autouse=True)
def packages(index):
    publish = index.publish
    # The fault is in a dependency, and the release that has none needs one more package.
    publish("outer==1.0", "2021-01-01", requires=["inner"], source="import inner")
    publish("outer==2.0", "2023-01-01", requires=["inner"], source="import inner")
    publish("inner==1.0", "2021-01-01", source=BROKEN)
    publish("inner==1.1", "2021-08-01", source="import os; os.abort()")
    publish("inner==2.0", "2021-11-01", requires=["helper>=2"], source="import toolz")
    publish("inner==3.0", "2024-01-01")
    publish("toolz==0.11", "2021-01-01")
    publish("toolz==1.0", "2024-01-01")
    publish("shrinking==1.0", "2020-11-01", source="old = 1")
    publish("shrinking==1.1", "2021-01-01", source="old = 1")
    publish("shrinking==2.0", "2021-06-01", source="new = 1")
    publish("hopeless==1.0", "2021-01-01", source=BROKEN)
    publish("hopeless==2.0", "2022-01-01", source=BROKEN)
    publish("clashing==1.0", "2021-01-01", NEW_PYTHONS, ["numpy<1.20"])
    publish("equinox==0.1", "2021-01-01", source="import time; time.sleep(100)")
    for release, day in [("0.5.3", "2021-01-01"), ("0.6.0", "2021-06-01")]:
        publish(f"flax=={release}", day)
    needs_old_jax = "import jax\nif jax.__version__ > '0.7': from jax import gone"
    for name in ("objax", "aside"):
        publish(f"{name}==1.0", "2021-01-01", source=needs_old_jax)


def run(folder, *command):
    program = [folder / ".venv/bin/jax-compat", *command]
    return subprocess.run(program, cwd=folder, capture_output=True, text=True)


def test_the_package_at_fault_gets_the_nearest_release_that_works(setup, repository, tmp_path):
    mark = tmp_path / "ran"
    program = f"open({str(mark)!r}, 'w')\nimport outer, mine\nfrom shrinking import old"
    files = {"requirements.txt": "outer\nshrinking", "train.py": program, "mine.py": program}
    folder = repository(files)
    code, output = setup(folder)
    assert code == 0 and "Checked: 3 of 3 imports" in output, output
    assert not mark.exists()
    assert re.search(r"inner 1.0 -> 2.0 +`import outer` gave ValueError: built for", output)
    listed = (folder / "requirements-jax-compat.txt").read_text()
    for line in ("outer==1.0", "inner==2.0  # was 1.0", "toolz==0.11", "shrinking==1.1"):
        assert f"\n{line}" in listed
    assert run(folder, "run", "train.py").returncode == 0


def test_an_import_that_is_slow_only_once_is_no_fault(setup, repository, index, monkeypatch):
    monkeypatch.setattr(checking, "SECONDS", 2)
    source = "import os, time\nif not os.path.exists(mark := __file__ + '.seen'):\n"
    index.publish("large==1.0", "2021-01-01", source=source + "    open(mark, 'w'); time.sleep(99)")
    code, output = setup(repository({"requirements.txt": "large", "train.py": "import large"}))
    assert code == 0 and "Checked: 2 of 2" in output and "Repaired" not in output, output


def test_a_fault_that_a_repair_exposes_is_repaired_too(setup, repository, index):
    index.publish("base==1.0", "2021-01-01", source=BROKEN)
    index.publish(
        "plugin==1.0", "2021-01-01", source="import sys\nassert 'base' not in sys.modules"
    )
    for name in ("base", "plugin"):
        index.publish(f"{name}==2.0", "2022-01-01")
    files = {"requirements.txt": "base\nplugin", "train.py": "import base, plugin"}
    code, output = setup(repository(files))
    assert code == 0 and "base 1.0 -> 2.0" in output and "plugin 1.0 -> 2.0" in output, output


def test_a_repair_has_to_hold_after_the_other_imports(setup, repository, index):
    index.publish("lazy==1.0", "2021-01-01", source=BROKEN)
    index.publish(
        "lazy==2.0", "2021-08-01", source="import sys; assert 'helper' not in sys.modules"
    )
    index.publish("lazy==3.0", "2021-11-01")
    files = {"requirements.txt": "helper\nlazy", "train.py": "import helper, lazy"}
    code, output = setup(repository(files))
    assert code == 0 and "lazy 1.0 -> 3.0" in output, output


def test_a_fault_that_a_package_hides_counts_if_the_code_needs_what_is_lost(
    setup, repository, index
):
    source = "kept = 1\ntry: from .core import load\nexcept Exception: pass"
    for name in ("discreet", "harmless"):
        files = {f"{name}/core.py": BROKEN, f"{name}/tools.py": ""}
        index.publish(f"{name}==1.0", "2021-01-01", source=source, files=files)
        index.publish(f"{name}==2.0", "2022-01-01", source="load = 1", requires=["helper"])
    program = (
        "import discreet as d, harmless, harmless.tools\nd.load, harmless.kept, harmless.tools"
    )
    folder = repository({"requirements.txt": "discreet\nharmless", "train.py": program})
    code, output = setup(folder)
    assert code == 0 and re.search("discreet 1.0 -> 2.0 .*built for another day", output), output
    assert "harmless 1.0 ->" not in output
    assert "helper none -> 1.0" in output  # of that day, and not today's
    assert run(folder, "run", "train.py").returncode == 0


def test_the_release_that_an_error_names_is_tried_first(setup, repository, index):
    source = "def check():\n    assert __version__ == '1.20', f'the runtime version 1.20, not {V}'"
    for minor in range(25):
        index.publish(f"runtime==1.{minor}", f"2021-08-{minor + 1:02}" if minor else "2021-01-01",
                      source=f"V = __version__\n{source}")  # fmt: skip
    source = "import runtime; runtime.check()"
    index.publish("generated==1.0", "2021-01-01", requires=["runtime"], source=source)
    files = {"requirements.txt": "generated", "train.py": "import generated"}
    code, output = setup(repository(files))
    assert code == 0 and "runtime 1.0 -> 1.20" in output and output.count("trying") == 1, output


def test_an_undeclared_module_gets_the_package_that_conda_forge_names(setup, repository, index):
    index.publish("rare==1.0", "2021-01-01", requires=["fast", "helper"], source="def load(): 0")
    code, output = setup(repository({"train.py": "from rare import load"}))
    assert code == 0 and "rare none -> 1.0" in output, output
    assert "helper none -> 1.0" in output  # of that day, though `fast` had no wheel for this Python


def test_a_missing_system_library_comes_as_a_wheel(setup, repository, index):
    source = "import importlib.util\nassert importlib.util.find_spec('mpich'), 'no library'"
    index.publish("mpi4py==4.1.0", "2021-01-01", source=source)
    index.publish("mpich==4.3.0", "2025-01-01")
    code, output = setup(repository({"requirements.txt": "mpi4py", "train.py": "import mpi4py"}))
    assert code == 0 and "mpich none -> 4.3.0" in output, output


def test_a_repair_that_breaks_another_import_is_undone(setup, repository):
    files = {"train.py": "from shrinking import new", "stale.py": "from shrinking import old"}
    folder = repository({"requirements.txt": "shrinking", **files})
    code, output = setup(folder)
    assert code == 0 and "Will not import:\n  shrinking.old, in stale.py" in output
    assert run(folder, "run", "train.py").returncode == 0


def test_side_packages_are_left_out_and_any_use_raises(setup, repository):
    program = """
        import hopeless.metrics as metrics, abandoned, never_published, clashing
        from hopeless.metrics import score
        uses = ["metrics.fid", "score()", "score.x", "bool(score)", "class A(score): pass"]
        for use in [*uses, "abandoned.x", "never_published.x", "clashing.x"]:
            try:
                exec(use)
            except ImportError as error:
                print(str(error).split("left out ")[1].split(".")[0])
        """
    careful = "try: import hopeless\nexcept ImportError: print('missing')"
    listed = "hopeless\nabandoned\nnever-published\nclashing"
    folder = repository({"requirements.txt": listed, "train.py": program, "careful.py": careful})
    code, output = setup(folder)
    assert code == 0 and "hopeless, in train.py" in output, output
    expected = [*["hopeless"] * 5, "abandoned", "never-published", "clashing"]
    assert run(folder, "run", "train.py").stdout.split() == expected
    assert run(folder, "run", "careful.py").stdout == "missing\n"


def test_a_package_may_import_what_cannot_be_had(setup, repository, index):
    source = "import cluster\nfrom tpus import start\ndef launch(): cluster.launch()"
    index.publish("agents==1.0", "2021-01-01", source=source)
    program = "import agents\nprint(agents.__version__)\nagents.launch()"
    folder = repository({"requirements.txt": "agents", "train.py": program})
    code, output = setup(folder)
    assert code == 0 and re.search("cluster none -> left out +agents/__init__.py", output), output
    done = run(folder, "run", "train.py")
    assert done.stdout == "1.0\n" and "cluster.launch cannot be used" in done.stderr


def test_what_still_fails_is_reported_with_advice_that_was_tried(setup, repository, monkeypatch):
    monkeypatch.setattr(checking, "SECONDS", 2)
    program = "import aside, equinox, objax, who"
    folder = repository({"requirements.txt": "aside\nobjax", "train.py": program})
    code, output = setup(folder)
    assert code == 1 and "Checked: 1 of 5" in output, output
    assert "raises:\n  aside, in train.py\n    It imports on JAX 0.6.2" in output
    assert "equinox, in train.py\n    a time-out after 2 s" in output
    assert re.search(r"objax, in train.py\n.*'gone'.*\n.*`--jax 0.6.2`", output)
    assert "who, in train.py\n    no requirement names a package" in output
    assert list(folder.glob(".venv/lib/*/site-packages/jax-0.7.2.dist-info"))


def test_a_script_that_cannot_start_on_the_newest_jax_gets_an_older_one(setup, repository):
    program = "import aside, jax\nprint(aside.__version__, jax.__version__)"
    folder = repository({"requirements.txt": "aside", "train.py": program})
    code, output = setup(folder)
    assert code == 0 and "starts again with JAX 0.6.2" in output, output
    assert run(folder, "run", "train.py").stdout == "1.0 0.6.2\n"
    code, output = setup(folder, "--jax=0.7.2", "--replace")
    assert code == 1 and "train.py:2 uses aside as it loads" in output, output


@pytest.mark.parametrize(
    ("source", "raises"),
    [
        ("import gone.nn as nn\nclass A(nn.Module): pass", True),
        ("from gone import Base\nclass A(Base): pass", True),
        ("from gone import wrap as w\nclass A:\n  @w\n  def f(): pass", True),
        ("import gone\ndef f(x: gone.Array): pass", True),
        ("from __future__ import annotations\nimport gone\ndef f(x: gone.Array): pass", False),
        ("from gone import Array\ndef f(x: Array): Array()", False),
        ("import gone\nif 0: gone.x\nf = lambda: gone.x", False),
    ],
)
def test_a_package_that_is_left_out_stops_a_file_that_uses_it_as_it_loads(
    source, raises, repository
):
    found = read_repository(repository({"train.py": "import model", "model.py": source}))
    failures = [checking.Failure(each, "", (), "gone") for each in found.imports]
    outcome = Outcome({}, [], left_out={"gone": "gone"}, failures=failures)
    assert bool(obstacles(found, outcome)) == raises


def test_a_script_gets_only_its_own_needs_and_run_says_how_to_add_one(setup, repository):
    files = {
        "requirements.txt": "helper\ntoolz\nouter",
        "tools/fit.py": "import shared\n__import__('toolz')",
        "shared.py": "import helper",
        "other.py": "import outer, toolz",
    }
    folder = repository(files)
    code, output = setup(folder / "tools/fit.py", "--as", "0.2.9")
    listed = (folder / "requirements-jax-compat.txt").read_text()
    assert code == 0 and "helper==1.0" in listed and not re.search("outer|toolz", listed), output

    *traceback, hint = run(folder, "run", "tools/fit.py").stderr.splitlines()
    assert traceback[-1] == "ModuleNotFoundError: No module named 'toolz'"
    script, *options = shlex.split(hint.partition("jax-compat setup ")[2])
    assert options[-5:] == ["--as", "0.2.9", "--replace", "--import", "toolz"]
    assert setup(folder / script, *options)[0] == 0
    assert run(folder, "run", "tools/fit.py").returncode == 0


@pytest.mark.parametrize(
    ("listed", "program", "is_capped"),
    [
        ("flax", "import flax\nflax.optim.Adam", True),
        ("flax>=0.6", "from flax import optim", False),
    ],
)
def test_an_import_caps_a_library(listed, program, is_capped, setup, repository):
    folder = repository({"requirements.txt": listed, "train.py": program})
    code, output = setup(folder, "--dry-run")
    assert code == 0 and bool(re.search("flax any -> <0.6 +train.py uses", output)) == is_capped
    assert ("flax==0.6.0" in output) != is_capped


def test_a_script_needs_no_extension(setup, repository):
    folder = repository({"requirements.txt": "helper\ntoolz", "bin/fit": "import helper"})
    code, output = setup(folder / "bin/fit", "--dry-run")
    assert code == 0 and "helper==1.0" in output and "toolz" not in output, output
    code, output = setup(folder / "requirements.txt", "--dry-run")
    assert code == 2 and "is not a folder, a Python file or a notebook" in output


def test_a_package_that_is_older_than_numpy_gets_the_numpy_of_its_day(setup, repository, index):
    source = "from importlib.metadata import version\nassert version('numpy') < '2.1'"
    index.publish("lagging==1.0", "2024-08-15", NEW_PYTHONS, ["numpy"], source=source)
    folder = repository({"requirements.txt": "lagging", "train.py": "import lagging"})
    code, output = setup(folder, "--date=2024-10-01")
    assert code == 0 and "numpy 2.1.0 -> 2.0.0" in output, output


@pytest.mark.parametrize(
    ("files", "script", "stops"),
    [
        ({"lib/a.py": "", "tests/speed/old.py": "import rare"}, None, False),
        ({"lib/a.py": "", "lib/a_test.py": "import rare"}, None, False),
        ({"lib/a.py": "", "tests/old.py": "import rare"}, "tests/old.py", True),
        ({"lib/a.py": "import rare", "tests/old.py": "import rare"}, None, True),
        ({"lib/a.py": "from . import test_data", "lib/test_data.py": "import rare"}, None, True),
        ({"test_model.py": "import rare"}, None, True),
    ],
)
def test_a_broken_test_stops_only_what_needs_it(files, script, stops, repository):
    folder = repository(files)
    (folder / "train.py").unlink()
    found = read_repository(folder, script and folder / script)
    outcome = Outcome({}, [], failures=[checking.Failure(Import("rare", None), "", (), "rare")])
    assert bool(obstacles(found, outcome)) == stops


def test_a_stale_test_is_listed_and_setup_does_not_advise_itself(setup, repository, index):
    advice = next(each.advice for each in libraries.ENTRIES if "flax.linen" in (each.advice or ""))
    index.publish("stale==1.0", "2021-01-01", source=f"raise ImportError('gone: {advice}.')")
    folder = repository({"lib.py": "", "tests/old.py": "import stale"})
    (folder / "train.py").unlink()
    code, output = setup(folder, "--with", "stale==1.0")
    assert code == 0 and "gone: use flax.linen.\n" in output, output
    assert "outside the tests work, but not those of tests/old.py" in output and "Next:" in output
