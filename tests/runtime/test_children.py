"""Every Python that descends from the runner is patched alike, and no other is."""

import os
import site
import subprocess
import venv
import zipfile

import pytest

import compat
from compat._commands.setup.own_copy import pack_wheel

#: `jax.random.bits(jax.random.PRNGKey(0))` in JAX 0.4.30.
OLD_BITS = 1797259609
WORK = """
    def work(_=None):
        import jax
        from jax.experimental.maps import xmap
        return int(jax.random.bits(jax.random.PRNGKey(0))), jax.device_count()
"""
#: Tells the imitated release without the time that importing JAX takes.
SHOW = (
    "import sys; s = sys.modules.get('_jax_compat._settings'); print(s and s.settings.old_version)"
)


def make_environment(folder):
    """jax-compat as a wheel installs it, beside the packages of the running environment."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    zipfile.ZipFile(pack_wheel(folder, compat.__version__)).extractall(packages)
    (packages / "_outer.pth").write_text("\n".join(site.getsitepackages()))
    return packages


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    make_environment(folder)
    return folder


@pytest.fixture
def start(environment, tmp_path):
    def start(*arguments, patched=True, inside=environment, **variables):
        runner = ["-m", "compat", "run", "--as", "0.3.1", "--devices", "3"] if patched else []
        result = subprocess.run(
            [inside / "bin/python", *runner, *map(str, arguments)],
            cwd=tmp_path,
            env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), **variables},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return start


@pytest.mark.slow
def test_a_subprocess_draws_the_old_numbers_on_the_same_devices(start, write):
    write("child.py", WORK + "\n    print(work())")
    script = write("a.py", "import subprocess, sys; subprocess.run([sys.executable, 'child.py'])")
    assert start(script) == f"({OLD_BITS}, 3)\n"


def test_a_child_of_a_fork_server_draws_the_old_numbers(start, write):
    main = """
    import jax.experimental.maps, multiprocessing
    if __name__ == "__main__":
        with multiprocessing.get_context("forkserver").Pool(1) as pool:
            print(pool.map(work, [0]))
    """
    assert start(write("a.py", WORK + main)) == f"[({OLD_BITS}, 3)]\n"


@pytest.mark.parametrize(
    ("launch", "shown"),
    [
        ("os.system(shlex.join(command))", "0.3.1"),
        ("os.execv(command[0], command)", "0.3.1"),
        ("subprocess.run(command, env={'ONLY': 'this'})", "0.3.1"),
        ("subprocess.run([command[0], '-I', 'show.py'])", "0.3.1"),
        ("subprocess.run([command[0], '-c', f'import subprocess as s;s.run({command})'])", "0.3.1"),
        ("subprocess.run([command[0], '-m', 'compat', 'run', 'show.py'])", "0.3.1"),
        ("subprocess.run([command[0], '-m', 'compat', 'run', '--as=0.4.2', 'show.py'])", "0.4.2"),
        ("subprocess.run(command, env={'JAX_COMPAT_AS': ''})", "None"),
    ],
)  # fmt: skip
def test_each_way_to_start_a_child(launch, shown, start, write):
    write("show.py", SHOW)
    lines = ["import os, shlex, subprocess, sys", "command = [sys.executable, 'show.py']", launch]
    assert start(write("a.py", "\n".join(lines))) == f"{shown}\n"


@pytest.mark.slow
def test_workers_of_pytest_xdist_are_patched(start, write):
    pytest.importorskip("xdist")
    write("test_a.py", WORK + f"\n    def test_work(): assert work() == ({OLD_BITS}, 3)")
    assert "1 passed" in start("-m", "pytest", "-q", "-n", "1", "test_a.py")


def test_a_process_that_the_runner_did_not_start_loads_nothing(start):
    program = "import sys; print([name for name in sys.modules if 'compat' in name.split('_')])"
    assert start("-c", program, patched=False) == "[]\n"


def test_a_child_with_a_real_old_jax_is_left_alone(start, write, tmp_path):
    packages = make_environment(tmp_path / "old")
    write(packages / "jax/__init__.py", "")
    write(packages / "jax/version.py", "__version_info__ = (0, 3, 17)")
    write("show.py", SHOW)
    script = write("a.py", "import subprocess; subprocess.run(['old/bin/python', 'show.py'])")
    assert start(script) == "None\n"


def test_a_fork_server_works_where_the_package_is_only_on_the_path(start, write, tmp_path):
    (make_environment(tmp_path / "bare") / "jax_compat.pth").unlink()
    script = write(
        "a.py",
        f"""
        import multiprocessing
        if __name__ == "__main__":
            child = multiprocessing.get_context("forkserver").Process(target=exec, args=[{SHOW!r}])
            child.start()
            child.join()
        """,
    )
    assert start(script, inside=tmp_path / "bare") == "0.3.1\n"


def test_jax_may_be_in_a_site_that_python_adds_later(start, write, tmp_path):
    """As with `pip install --user`, or a venv with `--system-site-packages`."""
    packages = make_environment(tmp_path / "user")
    (packages / "_outer.pth").rename(packages / "later.pth")
    # The first line needs a patch, before JAX is imported.
    write("child.py", "\n    from collections import Mapping" + WORK + "\n    print(work())")
    script = write("a.py", "import os, sys; os.system(sys.executable + ' child.py 2>&1')")
    assert start(script, inside=tmp_path / "user") == f"({OLD_BITS}, 3)\n"


def test_a_child_may_put_jax_on_the_path_itself(start, write, tmp_path):
    (make_environment(tmp_path / "bare") / "_outer.pth").unlink()
    first = f"\n    import sys; sys.path += {site.getsitepackages()}; import compat"
    last = "\n    print(work(), compat is sys.modules['_jax_compat'])"
    write("child.py", first + WORK + last)
    script = write("a.py", "import os; os.system('bare/bin/python child.py 2>&1')")
    assert start(script) == f"({OLD_BITS}, 3) True\n"


def test_a_child_that_puts_an_old_jax_on_the_path_is_left_alone(start, write):
    write("old/jax/__init__.py", "")
    write("old/jax/version.py", "__version_info__ = (0, 3, 17)")
    write("child.py", "import sys; sys.path.insert(0, 'old'); import jax;" + SHOW)
    script = write("a.py", "import os, sys; os.system(sys.executable + ' child.py 2>&1')")
    assert start(script) == "None\n"


def test_an_editable_0_2_0_is_refused_since_it_cannot_reach_children(python, write):
    write("_jax_compat_startup.py", "")
    result = python("-m", "compat", "run", write("a.py", "print('ran')"))
    assert result.returncode == 2 and "pip install -e" in result.stderr and not result.stdout
