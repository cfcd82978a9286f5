"""The package `compat` beside this file, under a name that no project uses.

The command and the runner start from here, since a project may have a `compat` of its own.
"""

import importlib.util
import os
import sys

_init = os.path.join(os.path.dirname(__file__), "compat", "__init__.py")
_spec = importlib.util.spec_from_file_location(__name__, _init)
assert _spec and _spec.loader
sys.modules[__name__] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[__name__])
