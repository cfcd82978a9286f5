"""Records a program's calls of the parallel maps, jit and loops, for `jax-compat verify`.

    python record.py --output FILE [--devices N] [--calls N] (SCRIPT | -m MODULE) [ARG ...]

The recorder is all that the machine with the old JAX needs. It runs on Python 3.7 with NumPy, so
it imports nothing from jax-compat, and knows the arrays of every release by itself.
docs/verify.md describes the format.
"""

from __future__ import annotations

#: In gigabytes.
DISK_BUDGET = 10.0
