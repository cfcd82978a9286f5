"""`jax-compat run` behaves like `python`."""

import zipfile

import pytest

from compat._catalog import implied

SELF_PORTRAIT = """
    import atexit, sys
    atexit.register(lambda: print("at exit", vars(sys.modules["__main__"]) is globals(), sys.argv))
    print(__name__, __file__, __package__, __spec__ and __spec__.name, sys.argv, sys.path[0])
    print(vars(sys.modules["__main__"]) is globals(), "jax" in sys.modules)
    print([name for name in globals() if not name.startswith("__")])
"""


@pytest.mark.parametrize(
    "program", [["my app/é.py"], ["-m", "package.tool"], ["-m", "package"], ["package"], ["a.zip"]]
)
def test_program_sees_what_it_would_under_python(program, run, python, write, tmp_path):
    for name in ("my app/é.py", "package/tool.py", "package/__main__.py"):
        source = write(name, SELF_PORTRAIT)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(source, "__main__.py")
    command = [*program, "--as", "x", "--dev", "-m", "--", "-h", "two words"]
    expected = python(*command)
    assert expected.returncode == 0
    assert run(*command).stdout == expected.stdout


@pytest.mark.parametrize(
    "source",
    [
        "raise SystemExit(7)",
        "raise SystemExit('a message')",
        "def f():\n    1 / 0\nf()",
        "def f(:",
        "import no_such_module",
        "import sys\nsys.excepthook = lambda *a: print('mine', a[2].tb_lineno)\n1 / 0",
    ],
)
def test_program_ends_as_it_would_under_python(source, run, python, write):
    script = write("script.py", source)
    found, expected = run(script), python(script)
    assert expected.returncode in (1, 7)
    assert (found.returncode, found.stdout) == (expected.returncode, expected.stdout)
    own_words, _, hint = found.stderr.partition("jax-compat: no_such_module does not import")
    assert own_words == expected.stderr
    assert hint.endswith("--import no_such_module\n") == ("no_such_module" in expected.stderr)


@pytest.mark.parametrize(
    "source", [b"\xef\xbb\xbfprint(ord('\xc3\xa9'))\r\n", b"# coding: latin-1\nprint(ord('\xe9'))"]
)
def test_source_is_decoded_as_python_does(source, run, tmp_path):
    (tmp_path / "script.py").write_bytes(source)
    assert run("script.py").stdout == "233\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--report", "missing.py"], "missing.py"),
        (["-m", "missing.module"], "missing.module"),
        (["-m", "json.missing"], "json.missing"),
        (["-m", "email"], "__main__"),
        (["."], "__main__"),
        ([], "script"),
        (["--as", "banana", "script.py"], "banana"),
        (["--as", "3.17", "script.py"], "3.17"),
        (["--without-patch", "take-clip", "script.py"], "Did you mean 'take-clips'"),
        (["--report-file", "no/such/folder", "script.py"], "cannot be written"),
        (["--devices", "0", "script.py"], "--devices"),
    ],
)
def test_bad_usage_is_one_line_and_exit_code_two(arguments, cause, run):
    result = run(*arguments)
    assert result.returncode == 2
    assert cause in result.stderr and result.stderr.count("\n") == 1


def test_python_dash_m_compat_is_the_same_command(python, write):
    assert python("-m", "compat", "run", write("s.py", "raise SystemExit(5)")).returncode == 5


def test_variables_that_the_script_sets_take_effect(run, write):
    script = write(
        "script.py",
        """
        import os
        os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=3"
        os.environ["JAX_ENABLE_X64"] = "1"
        os.environ["JAX_THREEFRY_PARTITIONABLE"] = "1"
        os.environ["JAX_PLATFORMS"] = "tpu_driver"
        from jax.config import config
        import jax
        print(config is jax.config, config.jax_threefry_partitionable, config.FLAGS.jax_enable_x64)
        config.FLAGS.jax_xla_backend = "tpu_driver"
        config.update("jax_platforms", "cpu")
        print(jax.device_count())
        """,
    )
    result = run("--devices", 8, script)
    assert result.stdout == "True True True\n3\n"
    assert result.stderr.count("tpu_driver") == 1


def test_report_traceback_and_devices(run, write):
    write("lib/site-packages/dependency/__init__.py", "from jax import tree_multimap")
    write(
        "script.py",
        """
        import os, sys
        os.environ["XLA_FLAGS"] = "--xla_cpu_enable_fast_math=false"
        sys.path.append("lib/site-packages")
        from compat import xmap
        import dependency, jax
        jax.config.update("jax_platforms", "cpu")
        jax.config.FLAGS.jax_array = False
        jax.distributed.initialize
        print(jax.device_count(), xmap is jax.experimental.maps.xmap)
        jax.mask(print)
        """,
    )
    result = run("--devices", 5, "--report", "script.py")
    assert (result.returncode, result.stdout) == (1, "5 True\n")
    frames = [line for line in result.stderr.splitlines() if line.startswith("  File")]
    assert len(frames) == 1 and "script.py" in frames[0]
    report = [line.split() for line in result.stderr.partition("and where")[2].splitlines()]
    assert ["jax.tree_multimap", "lib/site-packages/dependency/__init__.py:1"] in report
    assert ["jax.experimental.maps.xmap", "script.py:10"] in report
    assert ["jax_array", "script.py:8"] in report
    assert "other processes" in result.stderr


def test_spawned_child_is_patched_beside_the_projects_own_compat(run, write):
    write("src/compat.py", "OWNER = 'project'")
    write(
        "script.py",
        """
        import multiprocessing, sys
        sys.path.insert(0, "src")
        import compat

        def work(_):
            import jax
            from jax.experimental.maps import xmap
            doubled = xmap(lambda v: 2 * v, ["i"], ["i"])(jax.numpy.arange(2)).tolist()
            return compat.OWNER, jax.device_count(), jax.config.jax_threefry_partitionable, doubled

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(compat.OWNER, pool.map(work, [0]))
        """,
    )
    result = run("--devices", 2, "script.py")
    assert result.stdout == "project [('project', 2, False, [0, 2])]\n", result.stderr


def test_pytest_runs_and_no_backend_starts_unasked(run, write):
    write(
        "test_old.py",
        """
        import os
        import jax
        from jax.experimental import PartitionSpec, host_callback, maps
        from jax.experimental.pjit import pjit

        def test_old():
            os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
            assert jax.tree_multimap(max, [jax.device_count()], [0]) == [2]
        """,
    )
    result = run("-m", "pytest", "-q", "test_old.py", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert result.returncode == 0 and "1 passed" in result.stdout, result.stdout


def test_thread_pool_needs_no_import_of_its_module(run, python, write):
    script = write(
        "script.py",
        """
        import multiprocessing
        with multiprocessing.pool.ThreadPool(2) as pool:
            print(pool.map(abs, [-1, -2]), hasattr(multiprocessing, "lake"))
        """,
    )
    assert "has no attribute 'pool'" in python(script).stderr
    assert run(script).stdout == "[1, 2] False\n"


def test_modules_that_old_libraries_loaded_are_loaded_on_first_use(run, write):
    names = [entry.old for entry in implied.ENTRIES]
    lines = ["import sys", "assert 'xml.dom' not in sys.modules"]
    lines += [f"import {name.partition('.')[0]}; print({name}.__name__)" for name in names]
    result = run(write("script.py", "\n".join(lines)))
    assert result.stdout.split() == names, result.stderr


def test_shard_map_is_reached_without_its_import(run, write):
    program = "import jax; print(callable(jax.experimental.shard_map.shard_map))"
    result = run(write("script.py", program))
    assert result.stdout == "True\n", result.stderr


@pytest.mark.parametrize("variable", ["JAX_PLATFORMS", "JAX_PLATFORM_NAME"])
def test_devices_are_cpus_whatever_the_variables_say(variable, run, write):
    lines = [
        f"import os; os.environ[{variable!r}] = 'cuda'",
        "import jax; print(jax.default_backend(), jax.device_count())",
    ]
    result = run("--devices", 3, write("a.py", "\n".join(lines)), **{variable: "cuda"})
    assert result.stdout == "cpu 3\n", result.stderr


def test_a_child_gets_the_cpus_before_jax_is_imported(run, write):
    script = write("a.py", "import os; os.system('echo $JAX_PLATFORMS')")
    assert run("--devices", 3, script, JAX_PLATFORMS="cuda").stdout == "cpu\n"


@pytest.mark.parametrize("on_path", [{}, {"PYTHONPATH": "."}], ids=["beside", "on PYTHONPATH"])
@pytest.mark.parametrize("name", ["compat", "jax_compat"])
@pytest.mark.parametrize(
    ("file", "module"), [("{}.py", "{}"), ("{}/__init__.py", "{}"), ("{}/maps.py", "{}.maps")]
)
@pytest.mark.slow
def test_a_projects_own_module_is_not_hidden(file, module, name, on_path, run, write):
    write(file.format(name), "OWNER = 'project'")
    source = f"from {module.format(name)} import OWNER; print(OWNER, flush=True)"
    write("child.py", source)
    script = write("a.py", source + "\nimport os, sys; os.system(sys.executable + ' child.py')")
    result = run(script, **on_path)
    assert (result.stdout, result.stderr) == ("project\nproject\n", "")


def test_a_folder_without_init_hides_nothing_of_ours(run, write):
    write("compat/random.py", "OWNER = 'project'")
    source = """
        from compat import install, random, stdlib
        import compat.stdlib, jax_compat
        print(random.OWNER, install is jax_compat.install, stdlib is jax_compat.stdlib)
    """
    assert run(write("a.py", source)).stdout == "project True True\n"


def test_a_pickle_that_0_2_0_wrote_under_the_runner_loads(run, write):
    stored = (
        b"ccopy_reg\n_reconstructor\np0\n(cjax_compat._named.shape\nNamedShape\np1\nc__builtin__\n"
        b"object\np2\nNtp3\nRp4\n(dp5\nV_positional\np6\n(I3\ntp7\nsV_named\np8\n(dp9\nVi\np10\n"
        b"I2\nssb."
    )
    source = f"""
        import pickle, compat
        shape = pickle.loads({stored!r})
        print(type(shape) is compat.NamedShape, shape == compat.NamedShape(3, i=2))
    """
    assert run(write("a.py", source)).stdout == "True True\n"


def test_the_script_that_0_2_0_installed_still_works(python, write):
    launcher = write("bin/jax-compat", "from compat._cli import main\nraise SystemExit(main())")
    write("compat.py", "OWNER = 'project'")
    script = write("a.py", "import compat; print(compat.OWNER)")
    assert python(launcher, "run", script).stdout == "project\n"


def test_a_late_import_does_not_trace_the_program_again(run, write):
    """JAX itself imports such modules late. The real 0.3.17 keeps the first trace too."""
    program = """
import jax
scale = 1
step = jax.jit(lambda x: x * scale)
step(1)
scale = 2
import jax.experimental.multihost_utils, jax.scipy.linalg, jax.flatten_util
print(step(1))
"""
    assert run("--as", "0.3.17", write("main.py", program)).stdout == "1\n"
