"""Lets today's Optax unpickle the states of earlier releases, where a row of the table cannot."""

import math
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from ..patches import Patches

#: Modules of `optax.contrib` in 0.1.9, whose names have since got an underscore.
_ONCE_PUBLIC = "cocob complex_valued dadapt_adamw mechanic privacy prodigy reduce_on_plateau"


class FactoredParameterStats(NamedTuple):
    """In Optax 0.0.9, `adafactor` kept one of these for each parameter."""

    v_row: Any
    v_col: Any
    v: Any


def regroup_factored_state(factorized: ModuleType, patches: Patches) -> None:
    """One tree of triples has become three trees."""
    if "FactoredParameterStats" in vars(factorized):
        return

    def regrouped(count: Any, stats: Any) -> tuple[Any, ...]:
        def tree_of(field: str) -> Any:
            is_triple = lambda node: isinstance(node, FactoredParameterStats)
            pick = lambda triple: getattr(triple, field)
            return sys.modules["jax"].tree.map(pick, stats, is_leaf=is_triple)

        return count, *map(tree_of, FactoredParameterStats._fields)

    patches.set(factorized, "FactoredParameterStats", FactoredParameterStats)
    _accept_old_fields(factorized.FactoredState, 2, regrouped, patches)


def complete_linesearch_state(linesearch: ModuleType, patches: Patches) -> None:
    """It has gained a report on the last search, which no step reads."""
    if report := vars(linesearch).get("BacktrackingLinesearchInfo"):
        with_report = lambda *fields: (*fields, report(0, math.inf))
        _accept_old_fields(linesearch.ScaleByBacktrackingLinesearchState, 3, with_report, patches)


def mend_contrib(contrib: ModuleType, patches: Patches) -> None:
    # Importing these would put each module in the place of the function of the same name.
    for name in _ONCE_PUBLIC.split():
        if module := sys.modules.get(f"optax.contrib._{name}"):
            sys.modules[f"optax.contrib.{name}"] = module
            patches.callback(sys.modules.pop, f"optax.contrib.{name}", None)
    if plateau := sys.modules.get("optax.contrib._reduce_on_plateau"):
        # It has gained a running mean of the loss, which is empty between steps by default.
        with_mean = lambda *fields: (*fields, 0, 0.0)
        _accept_old_fields(plateau.ReduceLROnPlateauState, 4, with_mean, patches)


def _accept_old_fields(
    state: Any, count: int, converted: Callable[..., tuple[Any, ...]], patches: Patches
) -> None:
    """A pickle calls the named tuple's `__new__` with the `count` fields that it had then."""
    new = state.__new__

    def from_either(cls: type, *fields: Any, **named: Any) -> Any:
        is_old = len(fields) == count and not named
        return new(cls, *(converted(*fields) if is_old else fields), **named)

    if len(state._fields) > count:
        patches.set(state, "__new__", staticmethod(from_either))
