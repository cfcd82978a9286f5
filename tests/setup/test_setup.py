"""`jax-compat setup` with the real uv, against an index of made-up packages."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import packaging
import pytest
from setup.index import NEW_PYTHONS, OLD_PYTHONS, Index

from compat._commands import main

pytest.importorskip("uv")


@pytest.fixture(scope="module")
def index():
    index = Index()
    publish = index.publish
    for name in ("absl-py", "six"):
        publish(f"{name}==1.16.0", "2021-01-01")
    publish("setuptools==70.0.0", "2021-01-01")
    for name in ("packaging", "uv", "pyyaml", "filelock", "platformdirs", "tomli"):
        publish(f"{name}==24.0", "2024-03-01")
    for release in ("psutil==6.0", "libcst==1.4", "pathspec==0.12.1"):
        publish(release, "2024-06-01")
    publish("pathspec==0.8.0", "2020-04-01")
    for name in ("numpy", "scipy"):
        publish(f"{name}==1.19.5", "2021-01-01", OLD_PYTHONS)
        publish(f"{name}==2.0.0", "2024-08-01", NEW_PYTHONS)
        publish(f"{name}==2.1.0", "2024-09-01", NEW_PYTHONS)
    publish("jax==0.2.12", "2021-04-01", requires=["numpy", 'old-libtpu; extra == "tpu"'])
    publish("jax==0.2.16", "2021-06-23", requires=["numpy"])
    publish("jax==0.3.0", "2022-02-10", requires=["numpy"])
    for version, day in [("0.6.2", "2025-06-17"), ("0.7.2", "2025-09-16")]:
        needs = [f"jaxlib=={version}", "numpy>=2", 'libtpu; extra == "tpu"']
        publish(f"jax=={version}", day, requires=needs)
        publish(f"jaxlib=={version}", day, NEW_PYTHONS)
    publish("libtpu==0.1", "2025-01-01")
    publish("layers==1.0", "2021-01-01", requires=["jax<0.3", "jaxlib", "numpy<1.20", "helper"])
    publish("layers==1.1", "2021-06-01", requires=["jax<0.3", "helper"])
    publish("layers==2.0", "2025-01-01", requires=["jax>=0.6"])
    publish("helper==1.0", "2021-01-01")
    publish("helper==2.0", "2023-01-01")
    publish("helper==3.0", "2025-01-01")
    publish("fast==1.0", "2021-01-01", OLD_PYTHONS, ["gone-with-the-old"])
    publish("fast==2.0", "2023-01-01", NEW_PYTHONS, ["numpy"])
    publish("fast==3.0", "2024-06-20", NEW_PYTHONS, ["numpy", "helper>=2"])
    publish("fast==4.0", "2025-01-01", NEW_PYTHONS, ["numpy"])
    publish("abandoned==1.0", "2021-01-01", OLD_PYTHONS)
    publish("wandb==0.10.0", "2021-01-01")
    publish("wandb==0.17.3", "2024-06-24")
    publish("wandb==0.20.0", "2025-06-01")
    publish("tensorflow-cpu==2.5.0", "2021-01-01")
    publish("tensorflow-probability==0.13.0", "2021-01-01")
    publish("tensorflow-probability==0.25.0", "2024-11-01")
    publish("gin-config==0.3", "2020-01-01")
    publish("gin-config==0.4", "2021-01-01")
    yield index
    index.shutdown()
    index.server_close()


@pytest.fixture
def setup(index, tmp_path_factory, monkeypatch, capsys):
    """Gives the exit code and all that was printed."""
    for name in [name for name in os.environ if name.startswith("UV_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "uv"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.getbasetemp()))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    def setup(folder, *options):
        try:
            code = main(["setup", str(folder), "--python", sys.executable, *options])
        except SystemExit as stop:
            code = stop.code
        return code, "".join(capsys.readouterr())

    return setup


def written(folder):
    text = (folder / "requirements-jax-compat.txt").read_text()
    return dict(re.findall(r"^([\w-]+)==(\S+)", text, re.M))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_pure_packages_stay_and_compiled_ones_move_no_further_than_they_must(setup, repository):
    folder = repository({"requirements.txt": "jax[tpu]==0.2.12\njaxlib==0.1.65+cuda111\n"
                                             "layers==1.0\nfast==1.0\nwandb"})  # fmt: skip
    code, output = setup(folder)
    assert code == 0, output
    expected = {"jax": "0.7.2", "jaxlib": "0.7.2", "layers": "1.0", "numpy": "2.0.0"}
    # fast 2.0 has a wheel, but is older than NumPy 2. fast 3.0 takes helper along.
    expected |= {"fast": "3.0", "helper": "2.0", "wandb": "0.17.3"}
    assert expected.items() <= written(folder).items()
    assert not {"libtpu", "old-libtpu", "gone-with-the-old"} & written(folder).keys()
    for line in (
        r"jax \[tpu\]==0.2.12 -> 0.7.2 +today's JAX",
        r"fast ==1.0 -> 3.0 +it has compiled code",
        r"helper 1.0 -> 2.0 +too old for fast",
        r"wandb 0.10.0 -> 0.17.3 +.*protobuf",
        r"cd '.*old repo' && .venv/bin/jax-compat run train.py",
    ):
        assert re.search(line, output)


def test_the_environment_runs_as_the_old_release_with_no_flag(setup, repository, tmp_path):
    program = """
        import compat._settings, layers, mine
        print(compat._settings.settings.old_version, layers.__version__)
        """
    files = {"requirements.txt": "layers\njax", "tools/show.py": program, "src/mine.py": ""}
    folder = repository(files)
    assert setup(folder)[0] == 0
    # The index's `packaging` is an empty shell.
    (tmp_path / "real").mkdir()
    (tmp_path / "real/packaging").symlink_to(Path(packaging.__file__).parent)

    def run(*options):
        command = [folder / ".venv/bin/jax-compat", "run", *options, "tools/show.py"]
        variables = {"PYTHONPATH": str(tmp_path / "real")}
        return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)

    assert run().stdout == "0.2.16 1.1\n"  # the newest of each on the day of the last change
    assert run("--as", "0.4.1").stdout == "0.4.1 1.1\n"
    (folder / ".venv/jax-compat.json").write_text("{")
    assert run().returncode == 2 and "jax-compat.json" in run().stderr


def test_options_choose_jax_the_date_and_the_packages(setup, repository):
    folder = repository({"requirements.txt": "layers\nabandoned\nwandb"})
    options = "--jax 0.6.2,tpu --date 2021-05-01 --as 0.2.9 --without abandoned"
    code, output = setup(folder, *options.split(), "--with", "wandb==0.10.0")
    assert code == 0, output
    expected = {"jax": "0.6.2", "libtpu": "0.1", "layers": "1.0", "wandb": "0.10.0"}
    assert expected.items() <= written(folder).items() and "abandoned" not in written(folder)
    assert "0.2.9" in (folder / ".venv/jax-compat.json").read_text()


def test_a_given_jax_may_have_dropped_older_pythons(setup, repository, index):
    index.publish("jax==0.6.9", "2025-07-01", requires=["jaxlib==0.6.9"])
    index.publish("jaxlib==0.6.9", "2025-07-01", NEW_PYTHONS[1:], python=">=3.11")
    code, output = setup(repository({"requirements.txt": "layers"}), "--jax", "0.6.9", "--dry-run")
    assert code == 0 and "jax==0.6.9" in output, output


@pytest.mark.parametrize(("neighbour", "moves"), [("tensorflow-cpu", True), ("layers", False)])
def test_an_exception_may_depend_on_a_neighbour(neighbour, moves, setup, repository):
    folder = repository({"requirements.txt": f"tensorflow-probability\n{neighbour}"})
    code, output = setup(folder, "--dry-run")
    assert code == 0 and ("tensorflow-probability 0.13.0 -> 0.25.0" in output) == moves


def test_a_mistaken_name_gives_way_to_the_right_one_and_its_pin(setup, repository):
    code, output = setup(repository({"requirements.txt": "gin\ngin-config==0.3"}), "--dry-run")
    assert code == 0 and "gin any -> gin-config" in output and "gin-config==0.3" in output


def test_an_old_pin_gives_way_to_our_commands(setup, repository):
    code, output = setup(repository({"requirements.txt": "pathspec==0.8.0"}), "--dry-run")
    assert code == 0 and re.search("pathspec ==0.8.0 -> 0.12.1 +`jax-compat scan` needs", output)


@pytest.mark.parametrize("option", ["--with=pathspec==0.8.0", "--without=pathspec"])
def test_an_option_does_not_and_the_advice_names_no_pip(option, setup, repository):
    folder = repository({})
    code, output = setup(folder, option)
    assert code == 0 and "`jax-compat scan` needs pathspec>=0.12.1, which the options" in output
    (site,) = folder.glob(".venv/lib/*/site-packages")
    for name in ("packaging", "libcst"):  # the index's are empty shells
        shutil.rmtree(site / name)
    (site / "real.pth").write_text(str(Path(packaging.__file__).parents[1]))
    (site / "pathspec").mkdir(exist_ok=True)  # hides the real one
    (site / "pathspec/__init__.py").touch()
    done = subprocess.run([folder / ".venv/bin/jax-compat", "fix", folder], capture_output=True)
    assert done.returncode == 2 and b"setup --replace" in done.stderr and b"pip" not in done.stderr


def test_a_dry_run_writes_nothing(setup, repository):
    folder = repository({"requirements.txt": "layers==1.0"})
    before = contents(folder)
    code, output = setup(folder, "--dry-run")
    assert code == 0 and "layers==1.0" in output
    assert contents(folder) == before


@pytest.mark.parametrize("package", ["abandoned", "never-published"])
def test_a_failure_names_the_package_and_leaves_nothing(package, setup, repository):
    folder = repository({"requirements.txt": f"layers\n{package}"})
    before = contents(folder)
    code, output = setup(folder)
    assert code == 2 and f"cannot install {package}, from requirements.txt" in output
    assert contents(folder) == before


def test_an_environment_is_replaced_only_on_request_and_only_by_a_whole_one(
    setup, repository, index
):
    folder = repository({".venv/pyvenv.cfg": "", ".venv/mine": "kept"})
    before = contents(folder)
    code, output = setup(folder)
    assert code == 2 and "--replace" in output and contents(folder) == before

    index.add_file("damaged", "2021-01-01", "damaged-1.0-py3-none-any.whl", b"no archive")
    code, output = setup(folder, "--replace", "--with", "damaged")
    assert code == 2 and "damaged" in output and contents(folder) == before

    assert setup(folder, "--replace")[0] == 0
    assert not (folder / ".venv/mine").exists() and (folder / ".venv/bin/python").exists()


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ({".venv/notes.txt": ""}, ["--replace"], "not a virtual environment"),
        ({"requirements-jax-compat.txt": "mine"}, [], "not written by jax-compat"),
        ({}, ["--jax", "0.2.12"], "use --as"),
        ({}, ["--jax", "fastest"], "'fastest'"),
        ({}, ["--jax", "0.99.0"], "jaxlib==0.99.0"),
        ({}, ["--date", "June"], "'June'"),
        ({}, ["--with", "a b"], "'a b'"),
    ],
)
def test_bad_usage_is_refused_and_changes_nothing(files, options, cause, setup, repository):
    folder = repository(files)
    before = contents(folder)
    code, output = setup(folder, *options)
    assert code == 2 and cause in output and contents(folder) == before
