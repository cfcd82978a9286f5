"""How JAX called the `impl` and the rules that old code gives to a primitive."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, mlir
from packaging.version import Version

from ..._jax import at_top_level, old_rules, unwrap_constant
from ..._jax.old_parameters import fits
from ..._jax.primitive_params import CHANGED_PARAMS, as_before, as_today, shapes_of
from ..._settings import settings
from ..patcher import UNCHANGED, Patcher

_CONCRETE = jax.Array, np.ndarray, np.generic, int, float, complex
#: The attribute that marks a primitive as made by code outside JAX.
_IS_OLD = "_made_by_old_code"


def operands_as_given(patcher: Patcher) -> None:
    def initialize(today: Callable, primitive: Primitive, /, *args: Any, **kwargs: Any) -> None:
        today(primitive, *args, **kwargs)
        vars(primitive)[_IS_OLD] = patcher.applies_to(sys._getframe(1))

    def is_concrete(x: Any) -> bool:
        return isinstance(x, _CONCRETE) and not isinstance(x, jax.core.Tracer)

    today = Primitive.bind

    @functools.wraps(today)
    def bind(primitive: Primitive, /, *args: Any, **params: Any) -> Any:
        is_eager = vars(primitive).get(_IS_OLD) and at_top_level() and all(map(is_concrete, args))
        if not (is_eager and old_rules.is_run_by_impl(primitive)):
            return today(primitive, *args, **params)
        if not all(isinstance(x, jax.Array) for x in args):
            patcher.record()
        results = primitive.impl(*map(unwrap_constant, args), **params)
        was_listed = primitive.multiple_results and settings.is_before(Version("0.4.36"))
        return list(results) if was_listed else results

    class Bind:
        """JAX's own primitives get JAX's own method, and so no extra frame."""

        def __get__(self, primitive: Primitive | None, kind: type) -> Callable:
            is_old = primitive is None or vars(primitive).get(_IS_OLD)
            return (bind if is_old else today).__get__(primitive, kind)

    patcher.replace(initialize, (Primitive, "__init__"))
    patcher.set(Primitive, "bind", Bind())


def replaced_rules(patcher: Patcher) -> None:
    def for_any_params(primitive: Primitive, rule: Callable, operands: Callable) -> Callable:
        """JAX's own rule, which an old one may pass its arguments on to."""

        def own(*args: Any, **params: Any) -> Any:
            return rule(*args, **as_today(primitive, params, operands(*args)))

        return own

    def for_old_params(primitive: Primitive, rule: Callable, operands: Callable) -> Callable:
        named = inspect.signature(rule).parameters

        def old(*args: Any, **params: Any) -> Any:
            patcher.record()
            params = as_today(primitive, params, operands(*args))
            wanted = {key: value for key, value in params.items() if key in named}
            return rule(*args, **as_before(primitive, params, shapes_of(operands(*args))) | wanted)

        return old

    def adapting_new_rules(primitive: Primitive, today: Callable) -> Callable:
        """The tables are plain dicts, so a new entry is noticed when its primitive is bound."""
        known = []
        for table, operands in old_rules.TABLES:
            if primitive in table:
                own = for_any_params(primitive, table[primitive], operands)
                patcher.set_item(table, primitive, own)
            known.append((table, operands, [table.get(primitive), None]))

        def bind(*args: Any, **params: Any) -> Any:
            for table, operands, adapted in known:
                if (rule := table.get(primitive)) not in adapted:
                    table[primitive] = for_old_params(primitive, rule, operands)
                    adapted.append(table[primitive])
            return today(*args, **params)

        return bind

    def register_lowering(
        today: Callable, prim: Primitive, rule: Any, *args: Any, **kwargs: Any
    ) -> Any:
        old = old_rules.lowering_in(rule)
        if prim in CHANGED_PARAMS:
            old = for_old_params(prim, old, lambda context, *_: context.avals_in)
        return UNCHANGED if old is rule else today(prim, old, *args, **kwargs)

    for primitive in CHANGED_PARAMS:
        patcher.decorate((primitive, "bind"), functools.partial(adapting_new_rules, primitive))
    patcher.wrap(register_lowering, (mlir, "register_lowering"))
    for name, shortcuts in old_rules.shortcuts(patcher.record).items():
        patcher.set(old_rules.AUTODIFF, name, shortcuts)


def bilinear_rules(patcher: Patcher) -> None:
    def for_both_operands(rule: Callable, other: int) -> Callable:
        def transpose(cotangent: Any, *operands: Any, **params: Any) -> Any:
            forms = [(cotangent, operands[other]), (cotangent, *operands)]
            forms = forms if settings.is_before(Version("0.4.3")) else forms[::-1]
            signature = inspect.signature(rule)
            return rule(*next((f for f in forms if fits(signature, f, params)), forms[0]), **params)

        return transpose

    def defbilinear(today: Callable, prim: Any, lhs_rule: Callable, rhs_rule: Callable) -> None:
        today(prim, for_both_operands(lhs_rule, 1), for_both_operands(rhs_rule, 0))
        old_rules.forget_shortcuts(prim)  # as the code may go on to replace the transpose rule

    patcher.wrap(defbilinear, (ad, "defbilinear"), (old_rules.AUTODIFF, "defbilinear"))


def standard_primitives(patcher: Patcher) -> None:
    def standard_primitive(today: Callable, *args: Any, **kwargs: Any) -> Any:
        return today(*args, **old_rules.rules_of_a_standard_primitive(today) | kwargs)

    patcher.wrap(standard_primitive, *old_rules.STANDARD_PRIMITIVE)
