"""Programming with named axes, inside any map that binds them."""

from .autodiff import grad, value_and_grad, vjp
from .einsum import einsum, xeinsum
from .indexing import pargmax, pargmin, pgather
from .pdot import pdot
from .shape import NamedShape, as_named_shape

__all__ = [
    "NamedShape",
    "as_named_shape",
    "einsum",
    "grad",
    "pargmax",
    "pargmin",
    "pdot",
    "pgather",
    "value_and_grad",
    "vjp",
    "xeinsum",
]
