"""Classes behind JAX's arrays that have no public name."""

from .private import lookup

#: The class of `x.at[index]`.
IndexUpdateRef = lookup("numpy.array_methods:_IndexUpdateRef", "options of x.at[i] by position")
