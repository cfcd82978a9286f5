"""The private side of the classes around JAX's arrays."""

from typing import Any

from .private import lookup

#: The class of `x.at[index]`.
IndexUpdateRef = lookup("numpy.array_methods:_IndexUpdateRef", "options of x.at[i] by position")


def set_in_shape_struct(struct: Any, name: str, value: Any) -> None:
    """Assign to an attribute of a `ShapeDtypeStruct`, even where that is immutable."""
    is_behind_property = name == "sharding" and hasattr(struct, "_sharding")
    object.__setattr__(struct, "_sharding" if is_behind_property else name, value)
