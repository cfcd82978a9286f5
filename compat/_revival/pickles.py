"""Lets the pickles that other releases of JAX wrote load.

The names in them that were public, or that belong to other libraries, are rows of the table.
"""

import sys

from .._seam import skipped_if_missing
from .._seam.pickles import attributes_for_pickles, modules_for_pickles
from .patches import Patches


def revive_pickles(patches: Patches) -> None:
    with skipped_if_missing():
        for owner, name, value in attributes_for_pickles():
            patches.set(owner, name, value)
        for module in list(modules_for_pickles()):
            sys.modules[module.__name__] = module
            patches.callback(sys.modules.pop, module.__name__, None)
