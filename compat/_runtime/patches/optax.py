"""Lets today's Optax unpickle the states of earlier releases, where their fields have changed."""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from ..patcher import UNCHANGED, Patcher

#: Modules of `optax.contrib` in 0.1.9, whose names have since got an underscore.
_ONCE_PUBLIC = "cocob complex_valued dadapt_adamw mechanic privacy prodigy reduce_on_plateau"


class FactoredParameterStats(NamedTuple):
    """In Optax 0.0.9, `adafactor` kept one of these for each parameter."""

    v_row: Any
    v_col: Any
    v: Any


def regroup_factored_state(patcher: Patcher) -> None:
    """One tree of triples has become three trees."""
    if "FactoredParameterStats" in vars(patcher.module):
        return

    def regrouped(count: Any, stats: Any) -> tuple[Any, ...]:
        def tree_of(field: str) -> Any:
            is_triple = lambda node: isinstance(node, FactoredParameterStats)
            pick = lambda triple: getattr(triple, field)
            return sys.modules["jax"].tree.map(pick, stats, is_leaf=is_triple)

        return count, *map(tree_of, FactoredParameterStats._fields)

    patcher.set(patcher.module, "FactoredParameterStats", FactoredParameterStats)
    _accept_old_fields(patcher.module.FactoredState, 2, regrouped, patcher)


def complete_linesearch_state(patcher: Patcher) -> None:
    """It has gained a report on the last search, which no step reads."""
    if report := vars(patcher.module).get("BacktrackingLinesearchInfo"):
        with_report = lambda *fields: (*fields, report(0, math.inf))
        _accept_old_fields(
            patcher.module.ScaleByBacktrackingLinesearchState, 3, with_report, patcher
        )


def accept_contrib_states(patcher: Patcher) -> None:
    # Importing these would put each module in the place of the function of the same name.
    for name in _ONCE_PUBLIC.split():
        if module := sys.modules.get(f"optax.contrib._{name}"):
            patcher.set_item(sys.modules, f"optax.contrib.{name}", module)
    if plateau := sys.modules.get("optax.contrib._reduce_on_plateau"):
        # It has gained a running mean of the loss, which is empty between steps by default.
        with_mean = lambda *fields: (*fields, 0, 0.0)
        _accept_old_fields(plateau.ReduceLROnPlateauState, 4, with_mean, patcher)


def _accept_old_fields(state: Any, count: int, converted: Callable, patcher: Patcher) -> None:
    """A pickle calls the named tuple's `__new__` with the `count` fields that it had then."""

    def new(today: Callable, cls: type, *fields: Any, **named: Any) -> Any:
        is_old = len(fields) == count and not named
        return today(cls, *converted(*fields)) if is_old else UNCHANGED

    if len(state._fields) > count:
        patcher.wrap(new, (state, "__new__"))
