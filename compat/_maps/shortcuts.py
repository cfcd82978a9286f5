"""Repeated calls that skip the search for a program.

A shortcut takes the user's positional arguments. On any that it was not made for, it raises
before it has done any harm. A jitted function that refuses to be traced anew is one.
"""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

from jax.tree_util import PyTreeDef, tree_flatten, tree_leaves

from .. import _seam
from . import donation

Shortcut = Callable[..., Any]


class OtherSignature(Exception):
    """A shortcut was called with arguments that it was not made for."""


def guarded(compiled: Any, lifted: list[Any], tree: PyTreeDef, leaves: Sequence[Any]) -> Shortcut:
    """A compiled function checks shardings itself, but neither weak types nor JAX's options."""
    signature = tree, _types(leaves), _seam.trace_context()

    def call(*args: Any) -> Any:
        leaves, tree = tree_flatten(args)
        if (tree, _types(leaves), _seam.trace_context()) != signature:
            raise OtherSignature
        return compiled(*lifted, *args)

    return call


def donating(shortcut: Shortcut, donated: Sequence[bool], title: str) -> Shortcut:
    def call(*args: Any) -> Any:
        leaves = tree_leaves(args)
        # JAX would notice only once some devices have given their buffers away.
        if len(set(map(id, leaves))) < len(leaves):
            raise OtherSignature
        result = shortcut(*args)
        donation.record(compress(leaves, donated), title)
        return result

    return call


def refusing_deleted(shortcut: Shortcut) -> Shortcut:
    def call(*args: Any) -> Any:
        if donation.any_gone(tree_leaves(args)):
            raise OtherSignature
        return shortcut(*args)

    return call


def _types(leaves: Sequence[Any]) -> list[Any]:
    on_device = _seam.ArrayImpl
    return [x.aval if type(x) is on_device else _host_type(x) for x in leaves]


def _host_type(x: Any) -> Any:
    return (
        type(x),
        getattr(x, "shape", None),
        getattr(x, "dtype", None),
        getattr(x, "weak_type", None),
    )
