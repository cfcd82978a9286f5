"""Accepts old XLA translation rules, so that an error comes only if the primitive is used.

JAX can no longer run a rule that builds XLA operations. One made by `lower_fun` still works.
"""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from jax.interpreters import mlir

from .._jax import has_lowering, is_built_in

__all__ = [
    "XlaBuilder",
    "XlaOp",
    "backend_specific_translations",
    "initial_style_translations",
    "lower_fun",
    "ops",
    "parallel_translations",
    "register_cpu_custom_call_target",
    "register_translation",
    "translations",
    "translations_with_avals",
]

_REMEDY = "Register a rule with jax.interpreters.mlir.register_lowering, or use jax.ffi."


@dataclass(frozen=True)
class _RuleInJax:
    lowering: Callable


def lower_fun(fun: Callable, multiple_results: bool = True, **options: Any) -> _RuleInJax:
    """A rule that computes the primitive with a function written in JAX."""
    return _RuleInJax(mlir.lower_fun(fun, multiple_results=multiple_results))


def register_translation(
    prim: Any, rule: Any, *, platform: str | None = None, **options: Any
) -> None:
    """Give the primitive this rule if JAX can run it, and otherwise one that says why not."""
    if isinstance(rule, _RuleInJax):
        mlir.register_lowering(prim, rule.lowering, platform=platform)
    elif is_built_in(prim):
        warnings.warn(f"JAX keeps its own rule for {prim.name}. {_REMEDY}", stacklevel=2)
    elif not has_lowering(prim):
        # For all platforms, so that any real rule, registered earlier or later, wins.
        mlir.register_lowering(prim, functools.partial(_refuse_primitive, prim.name))


def _refuse_primitive(name: str, *args: Any, **params: Any) -> NoReturn:
    raise NotImplementedError(
        f"The primitive {name!r} has only an XLA translation rule, which today's JAX cannot run. "
        + _REMEDY
    )


class _Rules(dict):
    def __init__(self, platform: str | None = None) -> None:
        self._platform = platform

    def __setitem__(self, primitive: Any, rule: Any) -> None:
        super().__setitem__(primitive, rule)
        register_translation(primitive, rule, platform=self._platform)


#: A rule that is assigned here goes to `register_translation`.
translations = _Rules()
#: The same.
translations_with_avals = _Rules()
#: The same.
initial_style_translations = _Rules()
#: The same.
parallel_translations = _Rules()
#: The same, for each platform.
backend_specific_translations = {name: _Rules(name) for name in ("cpu", "gpu", "tpu")}


def register_cpu_custom_call_target(name: str | bytes, fn: Any) -> None:
    """Does nothing: only a translation rule could call the target."""


def _refuse_building(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(f"XLA operations can no longer be built from Python. {_REMEDY}")


class XlaBuilder:
    """For annotations."""

    __init__ = _refuse_building


class XlaOp:
    """For annotations."""

    __init__ = _refuse_building


class _Operations:
    def __getattr__(self, name: str) -> Callable:
        if not name[:1].isupper():
            raise AttributeError(name)
        return _refuse_building


#: Each operation can be named, and fails when it is called.
ops = _Operations()
