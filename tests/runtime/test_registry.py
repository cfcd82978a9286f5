"""What holds for every patch: its record, turning it off, its disguise and its undoing."""

import contextlib
import importlib
import inspect
import json
import pickle
import pkgutil
import re
import shutil
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import compat
from compat._catalog.exports import CHANGED
from compat._jax import MissingInternalError, samplers
from compat._runtime import patcher
from compat._runtime.installation import installer, selection_for
from compat._runtime.patches import OWN_PATCHES
from compat._runtime.registry import BEHAVIOURS, PATCHES, turned_off_by

ROOT = Path(__file__).parents[2]
ABSENT = object()
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def test_every_record_is_complete():
    assert all(PATCHES[patch.id] is patch for patch in OWN_PATCHES)  # no id is used twice
    for patch in PATCHES.values():
        assert patch.targets and patch.reason and "," not in patch.id
        assert patch.advice or patch.entry
        assert callable(pkgutil.resolve_name(f"compat._runtime.patches.{patch.replacement}"))


@pytest.fixture
def libraries(monkeypatch):
    """Every module that has a patch, with models of the two that the tests do not install."""
    models = {
        "ray": "def init(address=None, **options): pass",
        "transformers.utils.versions": "def require_version(requirement, hint=None): pass",
        "transformers": "",
    }
    for name, source in models.items():
        monkeypatch.setitem(sys.modules, name, module_from_spec(ModuleSpec(name, None)))
        exec(source, vars(sys.modules[name]))
    for name in {
        name for patch in PATCHES.values() if patch.alters for name in patch.modules.split()
    }:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)


def attempt(function, *arguments):
    with contextlib.suppress(Exception):
        return function(*arguments)


def binds(function):
    holder = type("Holder", (), {"kept": function})()
    return attempt(getattr, holder, "kept") is not function  # a builtin method refuses the holder


def survives_pickling(function):
    return attempt(lambda: pickle.loads(pickle.dumps(function))) is function


def traits(function):
    name = getattr(function, "__name__", None)
    return name, attempt(inspect.signature, function), binds(function)


@pytest.mark.parametrize("version", ["0.2.12", "0.4.13", "0.4.34"])
def test_patched_functions_keep_their_traits_and_are_put_back(version, libraries, monkeypatch):
    stored, functions = {}, {}
    remember = patcher.Edits._remember

    def spy(edits, owner, name):
        if (key := (id(owner), name)) not in stored:
            stored[key] = owner, name, vars(owner).get(name, ABSENT)
            found = getattr(owner, name, None) if isinstance(owner, type) else stored[key][2]
            found = getattr(type(owner), name, ABSENT) if found is ABSENT else found
            is_removed_name = f"{getattr(owner, '__name__', '')}.{name}" in PATCHES
            # These take the parameters of the old release.
            is_removed_name |= name in CHANGED.get(getattr(owner, "__name__", ""), "").split()
            is_function = callable(found) and not isinstance(found, type)
            if is_function and name != "__getattr__" and not is_removed_name:
                found = getattr(owner, name)
                functions[key] = traits(found), survives_pickling(found)
        remember(edits, owner, name)

    monkeypatch.setattr(patcher.Edits, "_remember", spy)
    selection = selection_for(version, devices=8)
    try:
        installer.select(selection)
        wanted = {p.effect for p in selection.listed() if p.alters and p.modules in sys.modules}
        assert wanted <= {effect for effect, _ in installer.applied}
        assert len(functions) > 40
        for key, (before, could_be_pickled) in functions.items():
            owner, name, _ = stored[key]
            now = getattr(owner, name)
            # What Python cannot tell of a builtin is not compared.
            kept = [new if old is None else old for old, new in zip(before, traits(now))]
            assert list(traits(now)) == kept, (owner, name)
            assert survives_pickling(now) or not could_be_pickled, (owner, name)
    finally:
        compat.uninstall()
    changed = [
        (o, name) for o, name, was in stored.values() if vars(o).get(name, ABSENT) is not was
    ]
    assert changed == [] and not installer.applied


def test_a_misspelt_target_or_a_forgotten_module_is_noticed(libraries):
    """A patch passes over a function that is not there, since some releases lack it."""
    with compat.install("0.2.12"):
        applied = {each.patch for each in installer.applied.values() if each.patch.alters}
        own = applied.intersection(OWN_PATCHES)
        paths = [(patch, path) for patch in own for path in patch.targets.split() if "." in path]
        owners = lambda path: [jax.config, *(owner for owner, _ in patcher._places(path))]
        exists = lambda path: any(hasattr(each, path.rpartition(".")[2]) for each in owners(path))
        assert [path for _, path in paths if not attempt(exists, path)] == []
    is_of_python = lambda path: path.partition(".")[0] in sys.stdlib_module_names
    assert [path for patch, path in paths if is_of_python(path) and patch.modules == "jax"] == []


def test_an_install_that_fails_leaves_nothing_behind(monkeypatch):
    today = jnp.take
    with monkeypatch.context() as broken, pytest.raises(ZeroDivisionError):
        broken.setattr("compat._runtime.patches.nn.masked_softmax", lambda patcher: 1 / 0)
        compat.install("0.2.12")
    assert jnp.take is today and not installer.applied
    with compat.install("0.2.12"):
        assert jnp.take(jnp.arange(3.0), 9) == 2


def test_functions_kept_in_a_class_bind_as_before():
    import random

    with compat.install("0.2.12"):

        class Codec:
            loads, pick, add, take = pickle.loads, random.randint, jnp.add, jnp.take

        assert Codec().loads(pickle.dumps(3)) == Codec().pick(3, 3e0) == Codec().add(1, 2) == 3
        assert inspect.ismethod(Codec().take)
        assert jax.jit(jax.nn.relu6)(7.0) == 6


def test_every_patch_can_be_turned_off():
    before = jnp.take, jnp.clip, jax.pmap, pickle.loads, list(sys.meta_path)
    with compat.install("0.2.12", without=PATCHES):
        assert not installer.applied and not hasattr(jax, "tree_multimap")
        assert (jnp.take, jnp.clip, jax.pmap, pickle.loads, sys.meta_path[1:]) == before


def test_turning_one_off_leaves_its_neighbours_and_blocks_nest():
    beyond = lambda: float(jnp.take(jnp.arange(3.0), 9))
    with compat.install("0.2.12"):
        from jax.experimental import maps

        off = ["take-clips", "jax.experimental.maps.xmap", "jax.numpy.broadcast_to(arr=)"]
        with compat.install(without=[*off, "jax_array", "jax.Array.to_py"]):
            assert np.isnan(beyond()) and jnp.take([1, 2], 1) == 2
            assert maps.serial_loop and not hasattr(maps, "xmap")
            assert not hasattr(jnp.ones(1), "to_py") and hasattr(jnp.ones(1), "tile")
            with pytest.raises(TypeError):
                jnp.broadcast_to(arr=jnp.ones(1), shape=(2,))
            with pytest.raises(AttributeError):
                jax.config.update("jax_array", True)
        assert beyond() == 2 and maps.xmap is compat.xmap
        with compat.install(without="jax.experimental.maps"), pytest.raises(ImportError):
            importlib.import_module("jax.experimental.maps")


def test_patches_with_one_effect_go_off_together():
    assert turned_off_by(["pmap-results"]) == {"pmap-results", "map-results"}
    assert turned_off_by(["gather-over-a-list"]) == {"gather-over-a-list"}
    today = jax.pmap, type(jnp.ones(1)).__getitem__
    with compat.install("0.2.12", without=["pmap-rebuilt", "map-results"]):
        assert inspect.unwrap(jax.pmap) is inspect.unwrap(today[0])
        assert not {"pmap:old_pmap", "pmap:old_results"} & {e[0] for e, _ in installer.applied}
        assert type(jnp.ones(1)).__getitem__ is today[1]


def test_an_unknown_id_changes_nothing():
    with pytest.raises(ValueError, match=r"no patch 'take_clips'\. Did you mean 'take-clips'"):
        compat.install(without=["take_clips"])
    assert not hasattr(jax, "tree_multimap")


def test_code_for_the_installed_jax_keeps_its_functions():
    import dataclasses
    import random

    kept = lambda: [jnp.take, jnp.clip, jnp.sum, jax.jit, jax.grad, jax.pmap, pickle.loads]
    of_python = lambda: [random.randint, random.sample, dataclasses._get_field]
    before = kept(), of_python()
    with compat.install("0.12.2"):
        assert (kept(), of_python()) == before and jax.tree_multimap


def test_the_list_needs_no_script_and_no_jax(python):
    program = (
        "import sys; from compat._commands import main; main(sys.argv[1:]);"
        "assert not {'jax', 'numpy'} & {*sys.modules}"
    )

    def listed(*options):
        result = python("-c", program, "run", "--list-patches", *options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    ids = lambda *options: {
        patch["id"] for patch in json.loads(listed("--output-format=json", *options))["patches"]
    }
    old, new = ids("--as=0.2.12", "--without-patch=t-draws"), ids("--as=0.12.2")
    assert {"take-clips", "jax.soft_pmap"} <= old and not {"t-draws", "device-count"} & old
    assert "jax.soft_pmap" in new and not new & BEHAVIOURS.keys()
    assert "  take-clips [jax.numpy.take, jax.Array.take]: before JAX 0.3.8" in listed(
        "--as=0.2.12"
    )


def test_a_patch_is_off_in_children_too(run, write):
    write("child.py", "import collections as c; print(hasattr(c, 'Mapping'), hasattr(c, 'Sized'))")
    script = """
        import os, subprocess, sys, child
        for env in (None, {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}):
            subprocess.run([sys.executable, "child.py"], env=env)
        """
    result = run("--without-patch", "collections.Mapping", write("a.py", script))
    assert result.stdout == "False True\n" * 3, result.stderr


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Python 3.10 needs neither patch")
def test_the_report_covers_python_and_goes_to_a_file(run, write, tmp_path):
    script = """
        import dataclasses, os, random
        random.sample({1, 2}, 1), random.randint(0, 1)
        dataclasses.make_dataclass("A", [("x", object, bytearray())])
        os.chdir("/")
        """
    result = run("--report-file", "r.json", "--output-format", "json", write("a.py", script))
    report = json.loads((tmp_path / "r.json").read_text())
    lines = {patch["id"]: [use["line"] for use in patch["uses"]] for patch in report["patches"]}
    assert lines == {"random-sample-of-set": [3], "dataclass-defaults": [4]}
    assert "other processes" in report["not_covered"][0] and not result.stdout + result.stderr


@pytest.mark.parametrize(
    ("step", "draw"),
    [
        ("UNIFORM", lambda key: jax.random.normal(key, (2,), "bfloat16")),
        ("RANDOM_BITS", lambda key: jax.random.uniform(key, (2,), "bfloat16")),
        ("ONE_GAMMA", lambda key: jax.random.gamma(key, 0.5)),
    ],
)
def test_a_renamed_step_of_a_sampler_gives_an_error(step, draw, monkeypatch):
    monkeypatch.setattr(samplers, step, getattr(samplers, step) + "_renamed")
    monkeypatch.setattr("compat._jax.private.LOOKED_UP", {})
    with compat.install("0.3.17"), pytest.raises(MissingInternalError, match="turn off the patch"):
        draw(jax.random.PRNGKey(0))


def test_so_does_a_uniform_sampler_that_gets_its_bits_elsewhere(monkeypatch):
    monkeypatch.setattr(samplers, "RANDOM_BITS", samplers.ONE_GAMMA)  # which it never calls
    with compat.install("0.3.17"), pytest.raises(MissingInternalError, match="bfloat16-draws"):
        jax.random.uniform(jax.random.PRNGKey(0), (2,), "bfloat16")


def test_no_patch_looks_for_a_function_by_its_name_on_the_stack():
    package = Path(compat.__file__).parent
    sources = [*package.glob("_runtime/**/*.py"), *package.glob("_jax/*.py")]
    assert [file for file in sources if re.search(r"co_name\b *(==|in)", file.read_text())] == []


@pytest.mark.slow
def test_the_worked_example_is_all_that_a_patch_takes(python, write, tmp_path):
    page = (ROOT / "docs/patches.md").read_text()
    source, record, test = re.findall(r"```py\n(.*?)```", page, re.S)
    package = Path(compat.__file__).parent
    shutil.copytree(package, tmp_path / "compat")
    shutil.copy(package.with_name("_jax_compat.py"), tmp_path)
    folder = next(tmp_path.glob("compat/*/patches"))
    (folder / "statistics.py").write_text(source)
    with open(folder / "__init__.py", "a") as records:
        records.write(f"OWN_PATCHES += [{record}]")
    write("app/a.py", "import jax.numpy as jnp; print(jnp.std(jnp.arange(3.0)))")
    result = python("-m", "compat", "run", "--report", "app/a.py")
    assert result.stdout == "1.0\n" and "sample-std  app/a.py:1" in result.stderr
    assert python("-m", "compat", "run", "--as=0.5.0", "app/a.py").stdout.startswith("0.816")
    result = python("-c", f"import compat, jax.numpy as jnp, numpy as np\n{test}test_sample_std()")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("made_by", ["install", "run"])
def test_what_0_2_0_pickled_of_its_patches_loads(made_by, run, python, write):
    """That release wrote both files, on JAX 0.12.2."""
    script = f"""
        import pickle, random, compat, jax, jax.numpy as jnp
        compat.install("0.2.12")
        with open({str(Path(__file__).with_name("stored") / made_by)!r} + ".pickle", "rb") as file:
            *functions, stats, callback, assign = pickle.load(file)
        assert functions[:3] == [jnp.take, jnp.clip, jax.pmap]
        assert functions[3:] == [random.randint, pickle.loads, compat.install]
        print(stats.v_col, callback(-2), len(assign(jax.devices()[0].client, 1)))
        """
    result = (run if made_by == "run" else python)(write("a.py", script))
    assert result.stdout == "2 2 1\n", result.stderr


@pytest.mark.skipif(jax.__version_info__ < (0, 5), reason="its own stream is the old one")
def test_the_report_has_each_draw_from_the_old_stream_and_replaces_an_earlier_one(run, write):
    script = """import jax, numpy as np
jax.random.uniform(np.zeros(2, "uint32"))
jax.config.update("jax_threefry_partitionable", True)
jax.random.uniform(jax.random.PRNGKey(0))
"""
    file = write("report.json", "stale")
    options = "--report-file", file, "--output-format=json"
    run(*options, write("a.py", script), JAX_THREEFRY_PARTITIONABLE="0")
    uses = {patch["id"]: patch["uses"] for patch in json.loads(file.read_text())["patches"]}
    assert [use["line"] for use in uses["random-stream"]] == [2]
    run("--report-file", file, write("b.py", "import os; os._exit(0)"))
    assert file.read_text() == ""
