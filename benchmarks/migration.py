"""Times `jax-compat scan` and `fix` on generated old code, as one file and as many.

python benchmarks/migration.py [LINES ...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

HEADER = "import jax\nimport jax.numpy as jnp\n"
# Half of the lines need a rewrite, far more than in real code.
FUNCTION = '''\
def step_{n}(state, batch):
    """One step."""
    from jax.experimental.maps import xmap as xmap_{n}, Mesh
    grads = jax.tree_multimap(lambda g, p: g + 0.1 * p, state.grads, state.params)
    norm = sum(jnp.sum(g**2) for g in jax.tree_leaves(grads))
    scale = jnp.clip(1 / norm, a_min=0, a_max=1)
    for row in batch:
        state = update(state, row, scale=scale)
    return xmap_{n}(state.apply, ["i", ...], ["i", ...])(batch)
state = step_{n}(state, batch)
'''
LINES_PER_SMALL_FILE = 100


def write_code(folder, lines, files):
    functions = lines // files // FUNCTION.count("\n")
    for file in range(files):
        body = "".join(FUNCTION.format(n=file * functions + n) for n in range(functions))
        (folder / f"old_{file}.py").write_text(HEADER + body)


def processor_time():
    times = os.times()
    return times.children_user + times.children_system


def seconds(command, folder, exit_code):
    started = processor_time()
    arguments = [sys.executable, "-m", "compat", *command.split(), folder]
    result = subprocess.run(arguments, capture_output=True, text=True)
    if result.returncode != exit_code:
        sys.exit(f"{command} gave exit code {result.returncode}\n{result.stderr}")
    return processor_time() - started


def main():
    print("| Lines | Files | `scan` | `fix --diff` | `fix` |\n|-|-|-|-|-|")
    for lines in map(int, sys.argv[1:] or ["12500", "50000"]):
        for files in (1, max(lines // LINES_PER_SMALL_FILE, 1)):
            with tempfile.TemporaryDirectory() as folder:
                write_code(Path(folder), lines, files)
                runs = [("scan", 1), ("fix --diff", 1), ("fix", 0)]
                times = [f"{seconds(command, folder, code):.1f} s" for command, code in runs]
            print(f"| {lines:,} | {files} | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
