"""`install` and `uninstall`."""

import os
import sys
import warnings
from types import ModuleType

from packaging.version import InvalidVersion, Version

from .._settings import DEFAULT_VERSION, NEW_RANDOM_STREAM_FROM, RANDOM_STREAM_OPTION, settings
from . import behaviours, calls, mends, names
from .importer import RemovedModules, Watcher
from .patches import Patches
from .pickles import Pickles


def parse_version(text: str) -> Version:
    try:
        version = Version(str(text))
        if Version("0.1") <= version < Version("1"):
            return version
    except InvalidVersion:
        pass
    raise ValueError(f"{text!r} is not a JAX release; give one such as {DEFAULT_VERSION}")


class _Revival:
    """Everything that is patched. Each library is patched when it is imported, if it ever is."""

    def __init__(self) -> None:
        self.patches = Patches()
        self._jax: ModuleType | None = None
        self._removed_modules = RemovedModules(self.patches)
        self._pickles = Pickles(self.patches)
        self.behaviours = behaviours.Behaviours()
        owners = names.OWNERS | calls.OWNERS | behaviours.OWNERS | mends.MENDS.keys()
        self._watcher = Watcher(owners, self._patch)

    def start(self) -> None:
        self._pickles.watch_loading()
        for finder in (self._removed_modules, self._watcher):
            sys.meta_path.insert(0, finder)
            self.patches.callback(sys.meta_path.remove, finder)
        self._watcher.announce_loaded()

    def choose_random_stream(self) -> None:
        if self._jax is None or RANDOM_STREAM_OPTION.upper() in os.environ:
            return
        wants_old_stream = settings.is_before(NEW_RANDOM_STREAM_FROM)
        if RANDOM_STREAM_OPTION in self._jax.config.values:
            self._jax.config.update(RANDOM_STREAM_OPTION, not wants_old_stream)
        elif wants_old_stream:
            warnings.warn(
                f"JAX {self._jax.__version__} has no option {RANDOM_STREAM_OPTION}, so seeds give "
                f"other numbers than under JAX {settings.old_version}. For those, install an "
                "older JAX.",
                stacklevel=1,
            )

    def _patch(self, module: ModuleType) -> None:
        if module.__name__ == "jax":
            self._patch_jax(module)
        mends.mend(module, self.patches)
        calls.revive_calls(module, self.patches)
        names.revive_names(module, self.patches)
        self.behaviours.restore_in(module.__name__)

    def _patch_jax(self, jax: ModuleType) -> None:
        from .attributes import revive_attributes
        from .launch import revive_launch_settings
        from .options import revive_options

        self._jax = jax
        if (stream := jax.config.values.get(RANDOM_STREAM_OPTION)) is not None:
            self.patches.callback(jax.config.update, RANDOM_STREAM_OPTION, stream)
        self.choose_random_stream()
        revive_attributes(self.patches)
        revive_options(self.patches)
        revive_launch_settings(self.patches)
        self._pickles.patch_jax()
        self._removed_modules.add_behind_attribute("jax.config")
        self._watcher.announce_loaded()


_revival: _Revival | None = None


class Installation:
    """What `install` returns. Leaving it as a `with` block goes back to the state before."""

    def __init__(self, previous_version: Version | None) -> None:
        self._previous_version = previous_version

    def __enter__(self) -> "Installation":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._previous_version is None:
            uninstall()
        else:
            install(str(self._previous_version))

    def __repr__(self) -> str:
        return f"<jax-compat, as JAX {settings.old_version}>"


def install(version: str | None = None) -> Installation:
    """Put the removed names back at their old paths, before or after `import jax`.

    `version` is the release that the code was written for. Behaviours that changed after it are
    restored, such as the random stream. The default is the version that is installed already, or
    else that of `jax-compat run`. The result works as a `with` block.
    """
    global _revival
    previous = settings.old_version
    if version is None:
        version = str(previous or DEFAULT_VERSION)
    settings.old_version = parse_version(version)
    if _revival is None:
        _revival = _Revival()
        _revival.start()
    elif settings.old_version != previous:
        _revival.choose_random_stream()
        _revival.behaviours.choose_again()
    return Installation(previous)


def uninstall() -> None:
    """Undo `install`. Functions and classes that were imported meanwhile keep working."""
    global _revival
    if _revival is not None:
        _revival.behaviours.undo()  # first, as they lie on top of the other patches
        _revival.patches.close()
    _revival = settings.old_version = None


def load_ipython_extension(ipython: object) -> None:
    """`%load_ext compat`."""
    install()


def unload_ipython_extension(ipython: object) -> None:
    """`%unload_ext compat`."""
    uninstall()
