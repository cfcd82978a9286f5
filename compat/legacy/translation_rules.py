"""Accepts old XLA translation rules.

One made by `lower_fun` still works. JAX can no longer run a rule that builds XLA operations, so its
primitive is compiled from its implementation if that is written in JAX. If not, compiling it fails.
"""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import jax
from jax.extend.core import jaxpr_as_fun
from jax.interpreters import mlir

from .._jax import has_lowering, implementation_of, is_built_in, private_object
from .._jax.old_jaxprs import bind_equation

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
    #: The primitive whose rule it is, if it was read from a table.
    lender: Any = None


def lower_fun(fun: Callable, multiple_results: bool = True, **options: Any) -> _RuleInJax:
    """A rule that computes the primitive with a function written in JAX."""
    return _RuleInJax(mlir.lower_fun(fun, multiple_results=multiple_results))


def register_translation(
    prim: Any, rule: Any, *, platform: str | None = None, **options: Any
) -> None:
    """Give the primitive this rule if JAX can run it, and otherwise one made from its `impl`."""
    if isinstance(rule, _RuleInJax):
        if rule.lender is not prim:
            mlir.register_lowering(prim, rule.lowering, platform=platform)
    elif is_built_in(prim):
        warnings.warn(f"JAX keeps its own rule for {prim.name}. {_REMEDY}", stacklevel=2)
    elif not has_lowering(prim):
        # For all platforms, so that any real rule, registered earlier or later, wins.
        mlir.register_lowering(prim, functools.partial(_lower_implementation, prim))


def _lower_implementation(prim: Any, context: Any, *operands: Any, **params: Any) -> Any:
    def implementation(*args: Any) -> Any:
        try:
            # The usual `impl` of a compiled primitive only compiles and runs the primitive.
            jaxpr = jax.make_jaxpr(implementation_of(prim, params))(*args)
            if _holds(jaxpr.jaxpr, prim):
                raise RecursionError("the implementation binds the primitive itself")
        except Exception as error:
            raise NotImplementedError(
                f"The primitive {prim.name!r} has only an XLA translation rule, which today's JAX "
                f"cannot run, and no implementation that JAX can trace. {_REMEDY}"
            ) from error
        found, declared = (
            [(aval.shape, aval.dtype) for aval in avals]
            for avals in (jaxpr.out_avals, context.avals_out)
        )
        if found != declared:
            raise NotImplementedError(
                f"The primitive {prim.name!r} has only an XLA translation rule, and its "
                f"implementation gives {found} where it declares {declared}. {_REMEDY}"
            )
        return jaxpr_as_fun(jaxpr)(*args)

    return mlir.lower_fun(implementation, multiple_results=True)(context, *operands)


def _holds(jaxpr: Any, prim: Any) -> bool:
    inner = private_object("jax.core.subjaxprs")(jaxpr)
    return any(eqn.primitive is prim for eqn in jaxpr.eqns) or any(_holds(j, prim) for j in inner)


class _Rules(dict):
    def __init__(self, platform: str | None = None) -> None:
        self._platform = platform

    def __missing__(self, primitive: Any) -> _RuleInJax:
        """A primitive that JAX can compile lends its rule to others."""
        if not has_lowering(primitive):
            raise KeyError(primitive)

        def bind(*args: Any, **params: Any) -> Any:
            return bind_equation(primitive, args, params)

        return _RuleInJax(mlir.lower_fun(bind, primitive.multiple_results), primitive)

    def __setitem__(self, primitive: Any, rule: Any) -> None:
        # Where JAX keeps its own rule, that is also the one to lend.
        if isinstance(rule, _RuleInJax) or not is_built_in(primitive):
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
