"""Time `jax-compat setup` beside installing its final list with uv and importing it once.

    python benchmarks/setup_time.py [--repeats N] [FOLDER_OR_SCRIPT]

It replaces the repository's `.venv`. The default is a made-up one with four requirements. The two
are timed in turn, each with a full uv cache and with no bytecode.
"""

import argparse
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compat._commands.setup import reading, scope

SMALL = {
    "requirements.txt": "jax==0.3.17\nflax==0.5.3\noptax==0.1.3\neinops==0.4.1\n",
    "train.py": "import einops, flax, jax, optax\n",
}


def seconds(*commands):
    """On the clock, and of CPU time."""

    def now():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), usage.ru_utime + usage.ru_stime

    start = now()
    for command in commands:
        subprocess.run(command, check=True, capture_output=True)
    return [after - before for before, after in zip(start, now())]


def bare(path, scratch):
    folder, script = scope.split(path)
    repository = reading.read_repository(folder, script)
    imports = (scope.narrowed(repository, script) if script else repository).imports
    program, environment = scratch / "imports.py", scratch / "bare"
    program.write_text("".join(f"try: {each}\nexcept ImportError: pass\n" for each in imports))
    shutil.rmtree(environment, ignore_errors=True)
    uv, python = [sys.executable, "-m", "uv"], environment / "bin/python"
    listed = folder / reading.OUR_REQUIREMENTS
    return seconds(
        [*uv, "venv", "--python", folder / ".venv/bin/python", environment],
        [*uv, "pip", "install", "--python", python, "--no-deps", "-r", listed],
        [python, "-I", environment / "bin/jax-compat", "run", program],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch, path, options = Path(name), arguments.path, ["--replace", "--jax=cpu"]
        if not path:
            (path := scratch / "small").mkdir()
            for file, text in SMALL.items():
                (path / file).write_text(text)
            options.append("--date=2022-09-01")
        setup = [sys.executable, "-m", "compat", "setup", path, *options]
        seconds(setup)  # fills the cache
        runs = [(*seconds(setup), *bare(path, scratch)) for _ in range(arguments.repeats)]
    wall, cpu, bare_wall, bare_cpu = map(statistics.median, zip(*runs))
    print(f"clock: setup {wall:.1f} s, bare {bare_wall:.1f} s, {wall / bare_wall:.1f} times")
    print(f"CPU:   setup {cpu:.1f} s, bare {bare_cpu:.1f} s, {cpu / bare_cpu:.1f} times")


if __name__ == "__main__":
    main()
