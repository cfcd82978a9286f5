"""The process of the new side: `python under_runner.py OPTIONS`, with the options as JSON.

It is run by its path, since the program may have a module of its own called `compat`.
"""

import importlib
import json
import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    options = json.loads(sys.argv[1])
    runpy.run_path(str(Path(__file__).parents[2] / "_runtime/bootstrap.py"))
    runner = importlib.import_module("_jax_compat._runtime.runner")
    runner.prepare(options["version"], options["devices"])
    importlib.import_module("_jax_compat._commands.verify.new_side").record(
        lambda: runner.run(options["command"], is_module=options["is_module"]),
        options["output"],
        options["calls"],
        options["noted"],
        options["maps"],
    )
