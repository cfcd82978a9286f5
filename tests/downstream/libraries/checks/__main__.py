"""Runs each check that the installed releases have a subject for, and writes what it gave.

    python checks OUTPUT core|wider [CHECK ...]

It works on Python 3.9, since it also runs on the real old releases of JAX.
"""

import importlib
import json
import sys
import traceback
from importlib.metadata import version
from pathlib import Path

#: Each check: its module and function, and for Flax's, the releases that have its subject.
CHECKS = {
    "flax.linen": ("with_flax", "linen", None),
    "flax.optim": ("with_flax", "optim", lambda flax: flax < (0, 6)),
    "flax.nn": ("with_flax", "before_linen", lambda flax: flax < (0, 4)),
    "flax.nnx": ("with_flax", "nnx", lambda flax: flax >= (0, 10)),
    "haiku": ("with_haiku", "model", None),
    "optax": ("with_optax", "optimizers", None),
    "chex": ("with_chex", "helpers", None),
}
WIDER_CHECKS = {
    "equinox": ("with_equinox", "model", None),
    "diffrax": ("with_equinox", "equations", None),
    "kfac-jax": ("with_kfac", "training", None),
    "numpyro": ("with_statistics", "inference", None),
    "distrax": ("with_statistics", "distributions", None),
    "jaxopt": ("with_statistics", "solvers", None),
    "orbax": ("with_orbax", "checkpoints", None),
}

checks = WIDER_CHECKS if sys.argv[2] == "wider" else CHECKS
results = {}
for name in sys.argv[3:] or checks:
    module, function, has_subject = checks[name]
    if not has_subject or has_subject(tuple(map(int, version("flax").split(".")))):
        print(name, flush=True)
        try:
            numbers = getattr(importlib.import_module(module), function)()
            results[name] = [float(number) for number in numbers]
        except Exception as error:
            traceback.print_exc()
            results[name] = f"{type(error).__name__}: {error}"
Path(sys.argv[1]).write_text(json.dumps(results))
