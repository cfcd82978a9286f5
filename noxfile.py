"""The project's tasks. `nox` alone runs the tests on the oldest and the newest JAX."""

import os
import shutil
import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))
from compat._commands.setup.errors import SetupError
from compat._commands.verify import old_jax

#: The last release of each JAX series.
MATRIX = ["0.4.38", "0.5.3", "0.6.2", "0.7.2", "0.8.3", "0.9.2", "0.10.2", "0.11.2", "0.12.2"]
OLDEST, NEWEST = MATRIX[0], MATRIX[-1]
GROUPS = nox.project.load_toml("pyproject.toml")["dependency-groups"]

#: The real old releases whose results the tests hold, and the libraries that each gets.
OLD = {
    "0.2.12": "dm-haiku==0.0.5 optax==0.0.9 chex==0.0.8 einops==0.3.0 jmp==0.0.2 dm-tree==0.1.6 "
    "tabulate toolz typing_extensions --no-deps",
    "0.3.17": "",
    "0.4.30": "",
}
#: The examples that an old release can run, and such a release.
EXAMPLES_ON = {
    "xmap_transformer": ["0.2.12"],
    "sharded_replay_buffer": ["0.3.17", "0.3.25"],
    "donated_train_and_eval": ["0.4.3"],
    "pmap_data_parallel": [*old_jax.RECIPES][1:],
}
#: What GPT-J's scripts import beside those, in releases that go with the NumPy of JAX 0.2.12.
GPTJ_ON_0_2_12 = (
    "numpy<1.22 tensorflow-cpu==2.11.1 ray[default]==1.4.1 transformers==4.39.3 smart_open[gcs] "
    "einops==0.3.2 wandb ftfy lm_dataformat"
)

# nox looks on PATH, where pyenv shows only its active version. If that fails too, nox downloads.
PYENV = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
os.environ["PATH"] += "".join(f"{os.pathsep}{bin}" for bin in PYENV.glob("versions/3.12*/bin"))

nox.options.error_on_missing_interpreters = True
nox.options.reuse_existing_virtualenvs = True
nox.options.sessions = [f"tests({OLDEST})", f"tests({NEWEST})"]


def python_for(jax):
    """This Python if that JAX supports it, or else one that every JAX in the matrix supports."""
    series = tuple(map(int, jax.split(".")[:2]))
    least = 12 if series >= (0, 11) else 11 if series >= (0, 7) else 10
    return None if least <= sys.version_info.minor <= 13 else "3.12"


def install(session, *packages, jax=NEWEST):
    """Installs a fresh wheel, with bytecode, and gives its path."""
    folder = Path(session.create_tmp(), "wheel").resolve()
    del session.env["TMPDIR"]  # which `create_tmp` has put inside the checkout
    shutil.rmtree(folder, ignore_errors=True)
    session.run("python", "-m", "pip", "wheel", "-q", "--no-deps", "--wheel-dir", folder, ".")
    (wheel,) = folder.iterdir()
    # The environment is reused, and may hold an earlier wheel of the same version.
    session.install("--force-reinstall", "--no-deps", wheel)
    session.install(wheel, f"jax=={jax}", f"jaxlib=={jax}", *packages)
    return wheel


def run_tests(session, *options):
    """Any process that imports the package from the checkout fails."""
    where = "import sysconfig; print(sysconfig.get_path('purelib'))"
    site = Path(session.run("python", "-c", where, silent=True).strip())
    shutil.copy("tests/installed/checkout_guard.py", site)
    line = f"import checkout_guard; checkout_guard.refuse({os.getcwd()!a})\n"
    (site / "checkout_guard.pth").write_text(line)
    session.run("pytest", "-q", "-n", "auto", "--maxprocesses", "8", *options, *session.posargs)


def old_python(session, release, suffix=""):
    """The interpreter of an environment with a real old JAX, which is made on first use."""
    prefix = Path(".nox", f"jax-{release}{suffix}").resolve()
    try:
        return old_jax.build(release, prefix, tuple(OLD.get(release, "").split()))
    except SetupError as error:
        session.error(str(error))


def given_paths(session):
    """The session's arguments, with paths made absolute: nox has changed directory."""
    paths = [Path(session.invoked_from, argument) for argument in session.posargs]
    return [str(p) if os.path.exists(p) else given for p, given in zip(paths, session.posargs)]


@nox.session
@nox.parametrize("python,jax", [nox.param(python_for(jax), jax, id=jax) for jax in MATRIX])
def tests(session, jax):
    """Run all but the slowest tests on one JAX release."""
    libraries = {OLDEST: GROUPS["libraries-on-oldest"], NEWEST: GROUPS["libraries"]}
    install(session, *GROUPS["test"], *libraries.get(jax, []), jax=jax)
    # Neither `setup` nor the layering depends on the JAX, so once is enough for them.
    once = ["--ignore=tests/setup", "--ignore=tests/test_layering.py"]
    run_tests(session, "-m", "not slow", *once * (jax != NEWEST))


@nox.session
@nox.parametrize(
    "python,jax",
    [nox.param(python_for(v), v, id=v, tags=["ci"] if v == NEWEST else []) for v in MATRIX],
)
def slow(session, jax):
    """Run the slowest tests on one JAX release. On the newest, they include the tutorial."""
    wheel = install(session, *GROUPS["test"], jax=jax)
    run_tests(session, "-m", "slow", *[f"--install-from={wheel.as_uri()}"] * (jax == NEWEST))
    if not session.posargs:  # the maps once more, with their CPU-only branches off
        topics = ["soft_pmap", "xmap", "pmap", "pjit", "gradients", "placed_constants"]
        files = [f"tests/maps/test_{topic}.py" for topic in topics]
        run_tests(session, "-p", "maps.as_accelerator", *files)


@nox.session(python=python_for(NEWEST))
def latest(session):
    """Run the tests on the latest JAX, and list the names that it lost and the catalog lacks."""
    tool, names = "tools/vanished_names.py", Path(session.create_tmp(), "names.json")
    install(session)
    session.run("python", tool, "record", names)
    session.install("--upgrade", "jax", "jaxlib", *GROUPS["test"], *GROUPS["libraries"])
    session.run("python", "-c", "import jax; print('JAX', jax.__version__)")
    try:
        run_tests(session)
    finally:  # the list helps most when the tests fail
        session.run("python", tool, "compare", names)


@nox.session(python=python_for(NEWEST), tags=["ci"])
def lint(session):
    """Run ruff on all code, and mypy on the source."""
    install(session, *GROUPS["lint"], "libcst", "pathspec")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")


@nox.session(python=python_for(NEWEST), reuse_venv=False)
def build(session):
    """Build the sdist and the wheel into dist/, and check them as PyPI and a user would."""
    session.install("build", "twine", f"jax=={NEWEST}", *GROUPS["test"])
    shutil.rmtree("dist", ignore_errors=True)
    session.run("python", "-m", "build", "--quiet")
    session.run("twine", "check", "--strict", *Path("dist").iterdir())
    urls = [file.as_uri() for file in Path("dist").resolve().iterdir()]
    urls.append(f"git+{Path.cwd().as_uri()}")  # the last commit
    options = [f"--install-from={url}" for url in urls]
    session.run("pytest", "-q", "tests/installed/test_whole_path.py", *options)


@nox.session(python=False)
def record(session):
    """Store anew what the tests' old-style programs give under the real old releases."""
    pythons = [old_python(session, release) for release in OLD]
    session.run(sys.executable, "tests/recorded/record.py", *pythons)
    Path("tests/runtime/old_idioms.json").unlink(missing_ok=True)
    for python in pythons:
        session.run(python, "tests/runtime/old_idioms.py")
        session.run(python, "tests/runtime/old_pickles/write.py")
    session.run(sys.executable, "tests/runtime/old_behaviours.py", *pythons)
    for python in [*pythons, old_python(session, "0.4.13")]:
        session.run(python, "tests/runtime/old_primitives.py")


@nox.session(python="3.11")
@nox.parametrize("jax", ["0.4.13", "0.4.30", "0.4.38", "0.5.3"])
def record_shard_map(session, jax):
    """Store anew what the cases in tests/shard_map give on one real release."""
    bounds = ["numpy<1.26", "scipy<1.12", "ml_dtypes<0.3"] if jax == "0.4.13" else []
    session.install(f"jax=={jax}", f"jaxlib=={jax}", *bounds)
    session.run("python", "tests/shard_map/cases.py")


@nox.session(python=False)
def record_gptj(session):
    """Store anew what GPT-J's scripts log under JAX 0.2.12. Takes mesh-transformer-jax."""
    if len(session.posargs) != 1:
        session.error("Give the path of a checkout of mesh-transformer-jax after `--`.")
    python = old_python(session, "0.2.12", suffix="-gptj")
    session.run(python, "-m", "pip", "install", "-q", *GPTJ_ON_0_2_12.split())
    session.run(python, "tests/downstream/drivers/record_gptj.py", *given_paths(session))


@nox.session(python=python_for(NEWEST))
def verify(session):
    """Verify the examples against real old releases, and so try every recipe for one."""
    install(session, *GROUPS["test"])
    for example, releases in EXAMPLES_ON.items():
        for release in releases:
            script = f"legacy_examples/{example}.py"
            session.run("jax-compat", "verify", "--as", release, "--devices", "8", script)


@nox.session(python=python_for(NEWEST))
def planted_faults(session):
    """Measure verify itself: its false alarms, the faults that it misses, its time and memory."""
    install(session)
    releases = [*OLD, "0.4.13"]
    old = [f"--old={release}={old_python(session, release)}" for release in releases]
    session.run("python", "tests/planted_faults/measure.py", *old, *session.posargs)


@nox.session(python=python_for(NEWEST))
def conformance(session):
    """Run JAX's own old tests. Takes a checkout at jax-v0.3.17, jax-v0.4.30 or jax-v0.5.3."""
    install(session, "absl-py")
    with session.chdir("tests"):
        session.run("python", "-m", "conformance", *given_paths(session))


@nox.session
@nox.parametrize("python,jax", [nox.param(python_for(NEWEST), v, id=v) for v in (OLDEST, NEWEST)])
def libraries(session, jax):
    """Hold old libraries against their recorded numbers, and write the support tables."""
    install(session, "-r", "tests/downstream/libraries/requirements.txt", jax=jax)
    folder = session.cache_dir / "libraries"
    session.run("python", "tests/downstream/libraries/run.py", "check", folder, *session.posargs)


@nox.session(python=python_for(NEWEST))
def other_libraries(session):
    """Set up thirty more old libraries, and run the first example of each. Takes a folder."""
    install(session, "uv", "pyyaml")
    session.run("python", "tests/downstream/libraries/others.py", *given_paths(session))


@nox.session(python=python_for(NEWEST))
def record_libraries(session):
    """Store anew the losses that those libraries give on the real JAX of their day."""
    install(session, "uv")
    holders = {"0.2.12": "0.2.12", "0.3.17": "0.3.17", "3.11": "0.4.30"}  # the last for its Python
    old = [f"--old={name}={old_python(session, release)}" for name, release in holders.items()]
    arguments = ["record", session.cache_dir / "libraries", *session.posargs]
    session.run("python", "tests/downstream/libraries/run.py", *arguments, *old)


@nox.session(python=python_for(NEWEST))
def ray(session):
    """Test that the workers of a real Ray, on loopback, are patched."""
    install(session, "pytest", "pytest-timeout", "ray==2.31.0")
    session.run("pytest", "-q", "tests/downstream/test_ray.py", *session.posargs)


@nox.session(python=python_for(NEWEST))
def kernel(session):
    """Set up an old notebook, and run it in a real Jupyter kernel."""
    install(session, "pytest", "pytest-timeout", "uv", "pyyaml", "nbclient")
    session.run("pytest", "-q", "tests/downstream/test_kernel.py", *session.posargs)


@nox.session(python=python_for(NEWEST))
def downstream(session):
    """Run other people's unedited code. Takes a folder of checkouts."""
    install(session, "-r", "tests/downstream/requirements.txt", "uv", "pyyaml")
    names = session.posargs[1:]
    if not names or "mesh-transformer-jax" in names:  # gigabytes, which the others do not need
        install(session, "-r", "tests/downstream/drivers/gptj/requirements.txt")
    session.run("python", "tests/downstream/run.py", *given_paths(session))


@nox.session(python=python_for(NEWEST))
def random_ports(session):
    """Port a thousand random programs, and hold them against vmap and real old releases."""
    install(session, "pytest", "pytest-timeout", "hypothesis")
    test = "tests/port/test_random_programs.py"
    session.run("pytest", "-q", "-s", test, *session.posargs, env={"COMPAT_PORTS": "1000"})


@nox.session(python=python_for(NEWEST))
def downstream_ports(session):
    """Port other people's code, and train it without jax-compat. Takes a folder of checkouts."""
    requirements = "-r", "tests/downstream/ports/requirements.txt"
    install(session, *requirements, "uv", "libcst", "pathspec")
    plain = session.cache_dir / "without-jax-compat"
    session.run("uv", "venv", "--clear", "--python", "python", plain)
    session.run("uv", "pip", "install", "--python", plain, f"jax=={NEWEST}", *requirements)
    folder, *names = given_paths(session)
    session.run("python", "tests/downstream/ports/run.py", folder, plain / "bin/python", *names)


@nox.session(python=python_for(NEWEST))
def bench(session):
    """Time compat beside hand ports and the real old releases."""
    install(session, "matplotlib", "dm-haiku", "optax", "einops")
    old = [f"--old={old_python(session, release)}" for release in reversed(OLD)]
    session.run("python", "benchmarks/speed", *old, *given_paths(session))
