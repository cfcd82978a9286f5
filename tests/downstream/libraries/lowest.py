"""Finds the lowest release of each library that works without the runner, for each JAX.

    python tests/downstream/libraries/lowest.py PYTHON ...

Give a Python for each JAX, oldest first. It prints the table of compat/_catalog/upgrades.py.
A release works if it passes the small check below. The search only goes upward.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.version import Version

#: Each library's first release to try, and its check. Later ones import earlier ones.
CHECKS = {
    "chex": ("0.1.5", "import chex; chex.assert_trees_all_close([x], [x])"),
    "optax": (
        "0.1.3",
        "import optax; o = optax.chain(optax.clip_by_global_norm(1), optax.adamw(0.1));"
        "optax.apply_updates(x, jax.jit(o.update)(x, o.init(x), x)[0])",
    ),
    "dm-haiku": (
        "0.0.9",
        "import haiku as hk; f = hk.transform(lambda x: hk.remat(hk.Linear(2))(x).sum());"
        "jax.jit(jax.grad(f.apply))(f.init(key, x), key, x)",
    ),
    "flax": (
        "0.7.0",
        "import flax.linen as nn, flax.jax_utils as u; m = nn.remat(nn.Dense)(2);"
        "p = u.unreplicate(u.replicate(m.init(key, x)));"
        "jax.jit(jax.grad(lambda p: m.apply(p, x).sum()))(p)",
    ),
}
PREAMBLE = "import jax; x, key = jax.numpy.ones(2), jax.random.PRNGKey(0);"
#: What they import, and what does not itself depend on JAX's release.
OTHERS = "absl-py toolz typing_extensions dm-tree etils[epy] jmp tabulate msgpack rich pyyaml "
OTHERS += "treescope setuptools"


def output(*command):
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()


def releases(library):
    listing = output(sys.executable, "-m", "pip", "index", "versions", library)
    found = re.search("Available versions: (.*)", listing)[1].split(", ")
    return sorted((r for r in found if Version(r) >= Version(CHECKS[library][0])), key=Version)


def installed(folder, python, *requirements):
    if not folder.exists():
        uv = [sys.executable, "-m", "uv", "pip", "install", "--no-deps"]
        output(*uv, "--python", python, "--target", folder, *requirements)
    return str(folder)


def main(scratch):
    candidates = {library: releases(library) for library in CHECKS}
    for python in sys.argv[1:]:
        jax = output(python, "-c", "import jax; print(jax.__version__)")
        others = [*OTHERS.split(), "attrs", "wrapt", "pygments", "markdown-it-py", "mdurl"]
        path, lowest = [installed(scratch / jax, python, *others)], {}
        for library, (_, check) in CHECKS.items():
            for at, release in enumerate(candidates[library]):
                folder = installed(
                    scratch / f"{library}-{release}", python, f"{library}=={release}"
                )
                variables = {**os.environ, "PYTHONPATH": os.pathsep.join([folder, *path])}
                command = [python, "-c", PREAMBLE + check]
                if not subprocess.run(command, env=variables, capture_output=True).returncode:
                    lowest[library], candidates[library] = release, candidates[library][at:]
                    path.append(folder)
                    break
        print(f'"{jax}": {json.dumps(lowest)},', flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
