"""The start of JAX's backends, and the XLA computations that they take."""

from collections.abc import Callable
from typing import Any

from jaxlib import version

from .private import find, lookup

JAXLIB_VERSION = version.__version__
_FEATURE = "old launch settings"


def around_backend_start(prepare: Callable[[str], None]) -> tuple[Any, str, Callable]:
    """The owner, name and value to set so that `prepare(platform)` runs before each one starts.

    XLA reads its flags only then. If `prepare` raises, JAX goes on without an optional backend.
    """
    start = lookup("xla_bridge:_init_backend", _FEATURE)

    def prepared_start(platform: str) -> Any:
        prepare(platform)
        return start(platform)

    return find("xla_bridge"), "_init_backend", prepared_start


def with_tuple_of_arguments(lowered: Any) -> Any:
    """The XLA computation, with all its parameters in one tuple."""
    convert = lookup("lib:xla_client._xla.mlir.mlir_module_to_xla_computation", "tuple_args")
    return convert(lowered.as_text(), use_tuple_args=True)
