"""Installs each library of others.txt with `setup`, and runs the first example of its README.

    python others.py FOLDER [NAME ...]

FOLDER keeps the environments. A README comes from the library's metadata, unless there is a
FOLDER/NAME.md: put one there, as of the library's day, for each of `NOT_ON_PYPI`.
"""

import argparse
import doctest
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

LINES = Path(__file__).with_name("others.txt").read_text().splitlines()
LIBRARIES = {name: rest for name, *rest in map(str.split, LINES) if name != "#"}
#: docs/libraries.md says why.
KNOWN_TO_FAIL = {"oryx", "quax"}
NOT_ON_PYPI = ["einshape", "objax", "quax", "tree-math"]
CODE_BLOCK = re.compile(
    r"^ *```[^\n`]*\n(.*?)^ *```|^\.\. code-block:: python\n((?:\n| [^\n]*\n)+)", re.S | re.M
)

#: Where the first block with an import is no example of the library: words of those that are.
BLOCKS_WITH = {
    "flashbax": ["make_flat_buffer(max_length"],
    "jax-cosmo": ["def likelihood"],
    "jax-dataclasses": ["copy_and_mutate(obj)"],
    "jax-md": ["space.periodic", "lennard_jones_pair"],
    "neural-tangents": ["from neural_tangents import stax"],
    "penzai": ["import penzai", "MLP.from_config"],
}
#: What an example leaves to its reader. Where the README has none, this is all that runs.
SUPPLIED = {
    "dm-pix": "import numpy\nload_image = lambda: numpy.ones((4, 6, 3), 'float32')",
    "evosax": "num_generations = 3",
    "flashbax": "import jax",
    "jax-cosmo": """
        import jax, jax_cosmo
        cosmo, ell, data = jax_cosmo.Planck15(), jax.numpy.array([50.0, 100.0]), 1e-8
        probes = [jax_cosmo.probes.WeakLensing([jax_cosmo.redshift.smail_nz(1.0, 2.0, 1.0)])]""",
    "penzai": "import jax",
    "pgx": "model = lambda player, observation, mask: 0 * player + 361  # always passes",
    "e3nn-jax": """
        import e3nn_jax as e3nn, jax
        x = e3nn.normal("0e + 1o", jax.random.PRNGKey(0))
        assert e3nn.tensor_product(x, x).shape == (16,)""",
    "oryx": """
        import jax.numpy as jnp, oryx
        assert abs(oryx.core.inverse(lambda x: jnp.exp(x) + 1.0)(2.0)) < 1e-6""",
    "tinygp": """
        import jax.numpy as jnp, tinygp
        process = tinygp.GaussianProcess(tinygp.kernels.ExpSquared(1.0), jnp.zeros(1), diag=0.0)
        assert abs(process.log_probability(jnp.zeros(1)) + jnp.log(2 * jnp.pi) / 2) < 1e-6""",
}
#: Its metadata names a package where it means a release of Python.
SETUP_OPTIONS = {"jraph": ["--without", "python-version"]}
WITHOUT_EXAMPLE = ["e3nn-jax", "oryx", "tinygp"]
#: A gap in the middle of an example, and sizes that would take a CPU many minutes.
REPLACED = {
    "blackjax": ("range(100)", "range(2)"),
    "evosax": ("fitness = ...", "fitness = (x**2).sum(1)"),
    "flowjax": ("max_epochs=200", "max_epochs=1"),
    "jax-cosmo": ("F = - jax.hessian(likelihood)(cosmo)", ""),
    "pgx": ("batch_size = 1024", "batch_size = 4"),
}


def readme(name, folder):
    if (given := folder.parent / f"{name}.md").exists() or name in NOT_ON_PYPI:
        return given.read_text(encoding="utf-8")
    target = folder.parent / "metadata" / name
    command = [sys.executable, "-m", "uv", "pip", "install", "-q", "--no-deps", "--target", target]
    subprocess.run([*command, f"--python={sys.executable}", pin(name)], check=True)
    return next(target.glob("*.dist-info/METADATA")).read_text(encoding="utf-8")


def pin(name):
    return f"{name}=={LIBRARIES[name][1]}"


def example(name, folder):
    parts = [textwrap.dedent(SUPPLIED.get(name, ""))]
    if name not in WITHOUT_EXAMPLE:
        blocks = ["".join(found) for found in CODE_BLOCK.findall(readme(name, folder))]
        for words in BLOCKS_WITH.get(name, [None]):
            pattern = re.escape(words) if words else r"^(>>>)? *(from \S+ )?import "
            block = textwrap.dedent(next(one for one in blocks if re.search(pattern, one, re.M)))
            parts.append(doctest.script_from_examples(block) if ">>>" in block else block)
    return "\n".join(parts).replace(*REPLACED.get(name, ("", "")))


def outcome(name, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "example.py").write_text(example(name, folder), encoding="utf-8")
    setup = [sys.executable, "-m", "compat", "setup", "example.py", "--with", pin(name)]
    steps = {
        "setup": [*setup, "--date", LIBRARIES[name][0], *SETUP_OPTIONS.get(name, [])],
        "example": [".venv/bin/python", "-m", "compat", "run", "example.py"],
    }
    if (folder / ".venv").exists():
        del steps["setup"]
    variables = {**os.environ, "MPLBACKEND": "agg", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    for step, command in steps.items():
        with open(folder / f"{step}.log", "w") as log:
            options = dict(cwd=folder, env=variables, stdout=log, stderr=log, timeout=1200)
            try:
                if subprocess.run(command, **options).returncode:
                    return f"FAILED: see {log.name}"
            except subprocess.TimeoutExpired:
                return f"FAILED: {step} ran out of time"
    return "passed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(LIBRARIES))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(LIBRARIES):
        parser.error(f"others.txt does not list {', '.join(sorted(unknown))}")
    names, passed = arguments.names or LIBRARIES, set()
    for name in names:
        # In a folder with its own name, `setup` would take the library for the user's code.
        result = outcome(name, arguments.folder.resolve() / pin(name))
        if result == "passed":
            passed.add(name)
        print(pin(name), result, flush=True)
    print(f"{len(passed)} of {len(names)} passed")
    return 0 if set(names) - passed <= KNOWN_TO_FAIL else 1


if __name__ == "__main__":
    sys.exit(main())
