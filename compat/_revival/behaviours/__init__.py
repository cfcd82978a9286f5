"""Restores the changed behaviours that the imitated release still had.

Each row of the table names its restorer, which lives in a module of this package.
"""

import os
import pkgutil
import sys

from packaging.version import Version

from ..._moves import CHANGES, Change
from ..._moves.changes.random import SAMPLER_MODES
from ..._settings import settings
from ..lookup import replacement
from ..patches import Patches

#: The modules whose import starts a restorer.
OWNERS = frozenset(change.module for change in CHANGES if change.restorer)


class Behaviours:
    def __init__(self) -> None:
        self._patches = Patches()
        self._loaded: list[str] = []

    def restore_in(self, module: str) -> None:
        if module not in OWNERS:
            return
        from ..._seam import skipped_if_missing
        from ..._seam.source_lines import never_blame
        from .restoration import Restoration

        self._loaded.append(module)
        if module == "jax":
            self._pin_sampler_modes()
            with skipped_if_missing():
                never_blame(os.path.dirname(os.path.dirname(__file__)))
        wanted = [change for change in CHANGES if change.module == module and _is_wanted(change)]
        if wanted:
            _forget_what_was_cached()
            self._patches.callback(_forget_what_was_cached)
        for change in wanted:
            with skipped_if_missing():
                restore = pkgutil.resolve_name(f"{__name__}.{change.restorer}")
                restore(Restoration(change, self._patches))

    def _pin_sampler_modes(self) -> None:
        from ..._seam import update_option

        options = sys.modules["jax"].config.values
        for name, value in SAMPLER_MODES.items():
            if name in options and name.upper() not in os.environ:
                self._patches.callback(update_option, name, options[name])
                update_option(name, value)

    def choose_again(self) -> None:
        """Follow a change of the imitated release."""
        loaded = self._loaded
        self.undo()
        for module in loaded:
            self.restore_in(module)

    def undo(self) -> None:
        self._patches.close()
        self._loaded = []


def _is_wanted(change: Change) -> bool:
    assert settings.old_version
    installed = Version(sys.modules["jax"].__version__)
    is_lost = not change.held_in(installed)
    return bool(change.restorer) and change.held_in(settings.old_version) and is_lost


def _forget_what_was_cached() -> None:
    """A function that was traced with one behaviour would otherwise keep it."""
    replacement.cache_clear()
    sys.modules["jax"].clear_caches()
