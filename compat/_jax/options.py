"""JAX's configuration options."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax

from .private import find, lookup


class _PublicOption:
    """The slower way to read an option's `value`."""

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def value(self) -> Any:
        return getattr(jax.config, self._name)


def _option(name: str) -> Any:
    own = find(f"config:{name}")
    return _PublicOption(f"jax_{name}") if own is None else own


x64_context = lookup("config:enable_x64", "enable_x64")
debug_nans, debug_infs = _option("debug_nans"), _option("debug_infs")
_scan3 = find("config:scan3")
_holders = lookup(
    "config:config._value_holders", "removed options as absl flags and in config.values"
)


@contextlib.contextmanager
def locally(option: Any, value: Any) -> Iterator[None]:
    """Set one of JAX's thread-local options."""
    if option.value is value:
        yield
        return
    before = option.swap_local(value)
    try:
        yield
    finally:
        option.set_local(before)


def classic_scan() -> contextlib.AbstractContextManager[None]:
    """Switch `jax_scan3` off. Its loops can be neither vmapped nor reversed."""
    return contextlib.nullcontext() if _scan3 is None else locally(_scan3, False)


def update_option(name: str, value: Any) -> None:
    """JAX's own `config.update`, even while `install` has put another on the instance."""
    type(jax.config).update(jax.config, name, value)


class _Holder:
    """What `jax.config` asks of an option: `value`, and `_set`."""

    def __init__(self, option: Any) -> None:
        self._option = option

    @property
    def value(self) -> Any:
        return self._option.value

    def _set(self, value: Any) -> None:
        self._option.value = value


def add_option(name: str, option: Any) -> None:
    """Make an object with an assignable `value` a real option, and so an absl flag too."""
    _holders.pop(name, None)  # fails now if `remove_option` would
    jax.config.add_option(name, _Holder(option), type(option.value), ["removed from JAX"], {})


def remove_option(name: str) -> None:
    del _holders[name], jax.config.meta[name]
