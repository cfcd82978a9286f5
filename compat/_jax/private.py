"""Fetches JAX's private names, so that a missing one fails only where it is used."""

import contextlib
import importlib
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn

import jax

#: Every private name asked for, by its path under `jax._src`, and whether it was found.
LOOKED_UP: dict[str, bool] = {}


class MissingInternalError(NotImplementedError):
    """The installed JAX lacks a private name that a feature is built on."""


class Missing(type):
    """Holds the place of a function, class or object, and raises on any use of it."""

    message: str

    def _fail(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise MissingInternalError(cls.message)

    def __getattr__(cls, name: str) -> NoReturn:
        if name.startswith("__"):  # Python's own probing is no use
            raise AttributeError(name)
        raise MissingInternalError(cls.message)

    __call__ = __instancecheck__ = __setitem__ = __delitem__ = _fail  # type: ignore[assignment]


def find(path: str) -> Any:
    """The object at `module:name` under `jax._src`, or None: for what only some releases have."""
    module, _, names = path.partition(":")
    try:
        # Asked from this frame, a patched module does not offer the names that it restores.
        found = importlib.import_module(f"jax._src.{module}")
        for name in filter(None, names.split(".")):
            found = getattr(found, name)
        return found
    except (ImportError, AttributeError):
        return None


def lookup(path: str, feature: str) -> Any:
    """The same, for what `feature` cannot do without."""
    found = find(path)
    LOOKED_UP[path] = found is not None
    if found is not None:
        return found
    message = (
        f"jax-compat needs jax._src.{path.replace(':', '.')} for {feature}, but JAX "
        f"{jax.__version__} does not have it. Upgrade jax-compat, or install an older JAX."
    )
    return Missing("Missing", (), {"message": message})


def require(*found: Any) -> None:
    """Fail now, and not at some later use, if one of these is missing."""
    for each in found:
        if isinstance(each, Missing):
            each()


@contextlib.contextmanager
def skipped_if_missing() -> Iterator[None]:
    """For a step that `install` can do without: a missing name ends it with a warning."""
    try:
        yield
    except MissingInternalError as error:
        warnings.warn(f"{error} The rest is installed.", stacklevel=1)
