"""The start of JAX's backends, and the XLA computations that they take."""

from typing import Any

from jaxlib import version

from .private import find, lookup, require

JAXLIB_VERSION = version.__version__
_FEATURE = "old launch settings"


def backend_start() -> tuple[Any, str]:
    """The owner and name of the function that starts a backend, given its platform."""
    require(lookup("xla_bridge:_init_backend", _FEATURE))
    return find("xla_bridge"), "_init_backend"


def with_tuple_of_arguments(lowered: Any) -> Any:
    """The XLA computation, with all its parameters in one tuple."""
    convert = lookup("lib:xla_client._xla.mlir.mlir_module_to_xla_computation", "tuple_args")
    return convert(lowered.as_text(), use_tuple_args=True)
