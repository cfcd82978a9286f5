"""nox installs this beside the wheel, so that no process of the tests can import the checkout."""

import os
import sys
from importlib.machinery import PathFinder


class Guard:
    def __init__(self, checkout):
        self.files = {
            "compat": os.path.realpath(os.path.join(checkout, "compat", "__init__.py")),
            "_jax_compat": os.path.realpath(os.path.join(checkout, "_jax_compat.py")),
        }

    def find_spec(self, name, path, target=None):
        spec = PathFinder.find_spec(name) if name in self.files else None
        if spec and spec.origin and os.path.realpath(spec.origin) == self.files[name]:
            raise RuntimeError(f"{spec.origin} is the checkout's, and the tests are for the wheel")


def refuse(checkout):
    sys.meta_path.insert(0, Guard(checkout))
