"""`install` and `uninstall`, and the installer that applies every patch."""

import contextlib
import os
import pkgutil
import sys
from collections.abc import Iterable
from dataclasses import replace
from types import ModuleType

from packaging.version import InvalidVersion, Version

from .._settings import DEFAULT_VERSION, WITHOUT_VARIABLE, settings
from . import lookup, patches
from .importer import Watcher
from .patch import Patch
from .patcher import Patcher, SharedEdits
from .registry import BEHAVIOURS, PATCHES, PatchSelection, turned_off_by

_TRIGGERS = [(name, patch) for patch in PATCHES.values() for name in patch.modules.split()]


def parse_version(text: str) -> Version:
    try:
        version = Version(str(text))
        if Version("0.1") <= version < Version("1"):
            return version
    except InvalidVersion:
        pass
    raise ValueError(f"{text!r} is not a JAX release; give one such as {DEFAULT_VERSION}")


def selection_for(version: str, devices: int | None = None) -> PatchSelection:
    """The runner's patches. An unknown release or id raises ValueError."""
    without = turned_off_by(filter(None, os.environ.get(WITHOUT_VARIABLE, "").split(",")))
    launched_with = ("run", "--devices") if devices else ("run",)
    return PatchSelection(
        parse_version(version), without, launched_with, settings.patches_on_any_jax
    )


class _Installer:
    """Applies the selected patches of each module when that is imported, if it ever is."""

    def __init__(self) -> None:
        self.selection: PatchSelection | None = None
        #: By their effect and module, in the order in which they were applied.
        self.applied: dict[tuple, Patcher] = {}
        self._shared = SharedEdits()
        self._watcher = Watcher({name for name, _ in _TRIGGERS}, self._apply_to)

    def select(self, selection: PatchSelection | None) -> None:
        """Go from the present selection to this one. None undoes everything."""
        if selection == self.selection:
            return
        if self.selection is None:
            sys.meta_path.insert(0, self._watcher)
            self._shared.on_undo(sys.meta_path.remove, self._watcher)
        # Patches that alter an object may lie on top of each other, so all of those are undone.
        # The others stay if they can, since the program may hold a module that one has made.
        for key, patcher in reversed([*self.applied.items()]):
            if patcher.patch.alters or not (selection and selection.includes(patcher.patch)):
                self.applied.pop(key).close()
        self.selection = selection
        settings.old_version = selection.version if selection else None
        settings.without = selection.without if selection else frozenset()
        self._watcher.announced.clear()
        kept = {*self.applied.values()}
        if selection:
            self._watcher.announce_loaded()
            if any(each.patch.id in BEHAVIOURS for each in {*self.applied.values()} - kept):
                _forget_what_was_cached()
        else:
            self._shared.close()
            self._shared.once.cache_clear()

    def _apply_to(self, modules: dict[str, ModuleType]) -> None:
        assert self.selection
        if "jax" in modules:
            from .._jax.source_lines import never_blame

            with _guard("jax"):
                never_blame(os.path.dirname(__file__))
        latest_behaviour = None
        for name, patch in _TRIGGERS:
            is_new = name in modules and (patch.effect, modules[name]) not in self.applied
            if is_new and self.selection.includes(patch):
                patcher = self._apply(patch, modules[name])
                latest_behaviour = patcher if patch.id in BEHAVIOURS else latest_behaviour
        if latest_behaviour:
            # JAX's traces stay: none has used a module that is only now imported, and a program
            # that was traced again at that moment could give other numbers.
            lookup.replacement.cache_clear()
            latest_behaviour.on_undo(_forget_what_was_cached)

    def _apply(self, patch: Patch, module: ModuleType) -> Patcher:
        patcher = self.applied[patch.effect, module] = Patcher(patch, module, self._shared)
        try:
            with _guard(module.__name__):
                pkgutil.resolve_name(f"{patches.__name__}.{patch.replacement}")(patcher)
        except Exception as error:
            if sys.version_info >= (3, 11):
                error.add_note(f"jax-compat was applying {patch.id} ({patch.replacement}).")
            raise
        return patcher


def _guard(module: str) -> contextlib.AbstractContextManager:
    """A patch of JAX that lacks one of JAX's private names is left out, with a warning."""
    if module.partition(".")[0] != "jax":
        return contextlib.nullcontext()
    from .._jax import skipped_if_missing

    return skipped_if_missing()


def _forget_what_was_cached() -> None:
    """A function that was traced with one behaviour would otherwise keep it."""
    lookup.replacement.cache_clear()
    sys.modules["jax"].clear_caches()


installer = _Installer()


class Installation:
    """What `install` returns. Leaving it as a `with` block goes back to the state before."""

    def __init__(self, previous: PatchSelection | None) -> None:
        self._previous = previous

    def __enter__(self) -> "Installation":
        return self

    def __exit__(self, *exception: object) -> None:
        installer.select(self._previous)

    def __repr__(self) -> str:
        return f"<jax-compat, as JAX {settings.old_version}>"


def install(version: str | None = None, *, without: Iterable[str] | None = None) -> Installation:
    """Put the removed names back at their old paths, before or after `import jax`.

    `version` is the release that the code was written for. Behaviours that changed after it are
    restored, such as the random stream. `without` holds the ids of patches to leave out, as
    `jax-compat run --list-patches` prints them. The default of each is what is installed already,
    or else 0.3.25 and no ids. The result works as a `with` block.
    """
    previous = installer.selection
    selection = previous or PatchSelection(Version(DEFAULT_VERSION))
    if version is not None:
        selection = replace(selection, version=parse_version(version))
    if without is not None:
        ids = [without] if isinstance(without, str) else without
        selection = replace(selection, without=turned_off_by(ids))
    try:
        installer.select(selection)
    except BaseException:  # or the next call would take the half that is applied for the whole
        installer.select(previous)
        raise
    return Installation(previous)


def uninstall() -> None:
    """Undo `install`. Functions and classes that were imported meanwhile keep working."""
    installer.select(None)


def load_ipython_extension(ipython: object) -> None:
    """`%load_ext compat`."""
    from .notebooks import guard_jax

    install()
    guard_jax(ipython)


def unload_ipython_extension(ipython: object) -> None:
    """`%unload_ext compat`."""
    from .notebooks import release_jax

    uninstall()
    release_jax(ipython)
