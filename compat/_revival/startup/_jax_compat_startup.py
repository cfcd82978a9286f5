"""Revives a Python that descends from `jax-compat run`, as it starts.

It is installed beside the package, with jax_compat.pth, which imports it only in such a process.
`import compat` might find the program's own module, so the package is looked up by its files.
"""

import os
import runpy
import sys

for _folder in sys.path:
    if os.path.isfile(_file := os.path.join(_folder, "compat", "_revival", "bootstrap.py")):
        runpy.run_path(_file, run_name="__child__")
        break
