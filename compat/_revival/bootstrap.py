"""Loads the package under a private name, which leaves `compat` free for the program's own use.

A child runs this file by its path, so it imports nothing from the package.
"""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType

PRIVATE_NAME = "jax_compat"


def load_runner() -> ModuleType:
    if PRIVATE_NAME not in sys.modules:
        init = Path(__file__).parent.parent / "__init__.py"
        spec = importlib.util.spec_from_file_location(PRIVATE_NAME, init)
        assert spec and spec.loader
        sys.modules[PRIVATE_NAME] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[PRIVATE_NAME])
    return importlib.import_module(f"{PRIVATE_NAME}._revival.runner")


if __name__ == "__child__" and PRIVATE_NAME not in sys.modules:
    load_runner().revive_child()
