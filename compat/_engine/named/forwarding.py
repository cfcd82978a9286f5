"""Let a module of ours stand in for the whole of one of JAX's."""

from collections.abc import Callable
from types import ModuleType
from typing import Any


def forward_to(module: ModuleType) -> Callable[[str], Any]:
    """A module `__getattr__` that looks public names up in `module`."""

    def lookup(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"{name!r} is private to {module.__name__}")
        return getattr(module, name)

    return lookup
