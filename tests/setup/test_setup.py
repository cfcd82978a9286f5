"""`jax-compat setup` with the real uv, against an index of made-up packages."""

import io
import re
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import packaging
import pytest
from setup.index import NEW_PYTHONS, wheel

from compat._commands.setup import uv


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


def test_the_environment_runs_as_the_old_release_with_no_flag(setup, repository):
    program = """
        import layers, mine
        if True: import compat._settings
        print(compat._settings.settings.old_version, layers.__version__)
        """
    files = {"requirements.txt": "layers\njax", "tools/show.py": program, "src/mine.py": ""}
    folder = repository(files)
    assert setup(folder)[0] == 0

    def run(*options):
        command = [folder / ".venv/bin/jax-compat", "run", *options, "tools/show.py"]
        return subprocess.run(command, cwd=folder, env={}, capture_output=True, text=True)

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
    shutil.rmtree(site / "libcst")  # the index's is an empty shell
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


def test_a_dry_run_says_what_it_built_and_survives_a_closed_pipe(setup, repository, index):
    name, content = wheel("homemade", "1.0", "py3-none-any", [])
    backend = f"""
def build_wheel(folder, *settings, **more):
    open(f"{{folder}}/{name}", "wb").write({content!r})
    return {name!r}
"""
    project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as source:
        source.writestr("homemade-1.0/backend.py", backend)
        source.writestr("homemade-1.0/pyproject.toml", project)
    index.add_file("homemade", "2021-01-01", "homemade-1.0.zip", archive.getvalue())
    folder = repository({"requirements.txt": "homemade"})
    assert "uv ran the build scripts of homemade==1.0" in setup(folder, "--dry-run")[1]

    command = [sys.executable, "-m", "compat", "setup", folder, "--dry-run"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read() and process.wait() == 0


def test_progress_names_what_uv_is_still_busy_with(tmp_path):
    said = []
    program = uv.Uv(tmp_path, said.append)
    program._program = sys.executable
    lines = "Downloading large (700MiB)\n   Building old==1.0\n      Built old==1.0"
    program.run("-c", f"import sys; print({lines!r}, file=sys.stderr)")
    waiting = "downloading large (700MiB)"
    assert said == [waiting, "building old==1.0, and 1 more", waiting]


def test_a_conda_name_is_looked_up_in_the_table_and_never_on_the_index(setup, repository, index):
    index.publish("snappy==1.1.8", "2020-01-01")
    text = "dependencies: [snappy=1.1.8, jpeg=9e, python-helper=1.0]"
    code, output = setup(repository({"environment.yml": text}), "--dry-run")
    assert code == 0 and "helper==1.0" in output and "on PyPI: snappy, jpeg" in output
    assert not {"snappy", "jpeg"} & index.asked


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--without=optax", "--with=abandoned"], "abandoned, from --with"),
        ([], "optax, from requirements.txt"),
    ],
)
def test_a_failure_names_the_package_and_leaves_nothing(options, cause, setup, repository):
    folder = repository({"requirements.txt": "layers\noptax"})
    before = contents(folder)
    code, output = setup(folder, *options)
    assert code == 2 and f"cannot install {cause}" in output
    assert contents(folder) == before


def test_an_outage_of_the_index_never_changes_the_plan(setup, repository, index, monkeypatch):
    monkeypatch.setattr(uv, "PAUSES", (0, 0))
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    folder = repository({"requirements.txt": "fast"})
    monkeypatch.setattr(index, "outages", Counter(fast=2, helper=2))
    code, output = setup(folder, "--dry-run")
    assert code == 0 and "trying again" in output and "fast 1.0 -> 3.0" in output, output
    index.outages["fast"] = 1000
    code, output = setup(folder, "--dry-run")
    assert code == 2 and "503" in output and "left out" not in output, output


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
        ({}, ["--jax", "cuda11"], "jax==0.7.2 has tpu, cuda12"),
        ({}, ["--jax", "0.7.2,cuda12"], "jax[cuda12] has no wheels"),
        ({}, ["--platform", "macos"], "--dry-run"),
        ({}, ["--date", "June"], "'June'"),
        ({}, ["--with", "a b"], "'a b'"),
        ({}, ["--import", "os; ls"], "'os; ls'"),
    ],
)
def test_bad_usage_is_refused_and_changes_nothing(files, options, cause, setup, repository):
    folder = repository(files)
    before = contents(folder)
    code, output = setup(folder, *options)
    assert code == 2 and cause in output and contents(folder) == before
