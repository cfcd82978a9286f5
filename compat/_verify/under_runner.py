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
    bootstrap = runpy.run_path(str(Path(__file__).parents[1] / "_revival/bootstrap.py"))
    runner = bootstrap["load_runner"]()
    runner.revive(options["version"], options["devices"])
    importlib.import_module(f"{bootstrap['PRIVATE_NAME']}._verify.new_side").record(
        lambda: runner.run(options["command"], is_module=options["is_module"], report=False),
        options["output"],
        options["calls"],
        options["noted"],
    )
