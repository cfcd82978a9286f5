"""Run by its path, this does in a new process what jax_compat.pth would do.

A package that is only on the path has no such file.
"""

import importlib.util
import sys
from pathlib import Path

if "_jax_compat" not in sys.modules:
    file = Path(__file__).parents[2] / "_jax_compat.py"
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec and spec.loader
    spec.loader.exec_module(importlib.util.module_from_spec(spec))
importlib.import_module("_jax_compat._child").start(path_is_complete=True)
