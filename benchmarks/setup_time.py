"""Time `jax-compat setup` beside installing its final list with uv and importing it once.

    python benchmarks/setup_time.py [--repeats N] [small | tensorflow | FOLDER_OR_SCRIPT ...]

`small` and `tensorflow` are made-up repositories, and the default. A real one has its `.venv`
replaced. The two sides are timed in turn, with no bytecode: each with an empty uv cache of its own,
and then again with that cache.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import compat
from compat._commands.setup import own_copy, reading, scope

SMALL = "jax==0.3.17\nflax==0.5.3\noptax==0.1.3\neinops==0.4.1\n"
MADE_UP = {
    "small": (SMALL, "import einops, flax, jax, optax\n"),
    "tensorflow": (
        SMALL + "tensorflow==2.9.1\ntensorflow-datasets\nclu\nml-collections\nwandb\n",
        "import clu.metrics, einops, flax, jax, ml_collections, optax\n"
        "import tensorflow, tensorflow_datasets, wandb\n",
    ),
}


def seconds(cache, *commands):
    """On the clock, and of CPU time."""

    def now():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), usage.ru_utime + usage.ru_stime

    start, variables = now(), {**os.environ, "UV_CACHE_DIR": str(cache)}
    for command in commands:
        subprocess.run(command, check=True, capture_output=True, env=variables)
    return [after - before for before, after in zip(start, now())]


def bare(path, scratch):
    """The commands that make the same environment, and do the same imports."""
    folder, script = scope.split(path)
    repository = reading.read_repository(folder, script)
    imports = (scope.narrowed(repository, script) if script else repository).imports
    program, environment, listed = (scratch / name for name in ("imports.py", "bare", "list.txt"))
    program.write_text("".join(f"try: {each}\nexcept Exception: pass\n" for each in imports))
    # As a wheel, since building jax-compat would make this side slower than it need be.
    lines = (folder / reading.OUR_REQUIREMENTS).read_text().splitlines()
    ours = own_copy.pack_wheel(scratch, compat.__version__).as_uri()
    listed.write_text("\n".join(ours if line.startswith("jax-compat") else line for line in lines))
    shutil.rmtree(environment, ignore_errors=True)
    uv, python = [sys.executable, "-m", "uv"], environment / "bin/python"
    return [
        [*uv, "venv", "--python", folder / ".venv/bin/python", environment],
        [*uv, "pip", "install", "--python", python, "--no-deps", "-r", listed],
        [python, "-I", environment / "bin/jax-compat", "run", program],
    ]


def measure(name, scratch):
    """For an empty cache and a full one: the clock and CPU time of setup, and of the bare side."""
    path, options = Path(name), ["--replace", "--jax=cpu"]
    if name in MADE_UP:
        (path := scratch / name).mkdir()
        for file, text in zip(["requirements.txt", "train.py"], MADE_UP[name]):
            (path / file).write_text(text)
        options.append("--date=2022-09-01")
    setup = [sys.executable, "-m", "compat", "setup", path, *options]
    return [
        seconds(scratch / "setup-cache", setup) + seconds(scratch / "cache", *bare(path, scratch))
        for _ in ("empty", "full")
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*MADE_UP])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| Repository | uv's cache | Clock: `setup`, bare, ratio | CPU: `setup`, bare, ratio |")
    print("|-|-|-|-|")
    for name in arguments.names:
        runs = []
        for _ in range(arguments.repeats):
            with tempfile.TemporaryDirectory() as scratch:
                runs.append(measure(name, Path(scratch)))
        for cache, rows in zip(("empty", "full"), zip(*runs)):
            wall, cpu, bare_wall, bare_cpu = map(statistics.median, zip(*rows))
            pairs = [(wall, bare_wall), (cpu, bare_cpu)]
            cells = (f"{ours:.1f} s, {other:.1f} s, {ours / other:.1f}" for ours, other in pairs)
            print("|", " | ".join([name, cache, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
