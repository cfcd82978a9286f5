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
    runner = runpy.run_path(str(Path(__file__).parents[1] / "_revival/bootstrap.py"))[
        "load_runner"
    ]()
    runner.revive(options["version"], options["devices"])
    watching = importlib.import_module(f"jax_compat.{options['watcher']}")
    watching.watch(
        lambda: runner.run(options["command"], is_module=options["is_module"], report=False),
        **options["of_watcher"],
    )
