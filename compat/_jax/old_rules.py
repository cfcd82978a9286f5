"""Where JAX keeps the rules of primitives, and what it now consults before them."""

import inspect
from collections import UserDict
from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching
from jax.sharding import NamedSharding, PartitionSpec

from .meshes import abstract_mesh
from .private import find, lookup

AUTODIFF = lookup("interpreters:ad", "replaced rules")
#: The places from which old code took it.
STANDARD_PRIMITIVE = [(find(f"lax:{module}"), "standard_primitive") for module in ("utils", "lax")]


def _rows(*args: Any) -> list:
    """The shapes that a batching rule's parameters speak of."""
    *_, operands, dims = args
    shapes = (jax.numpy.shape(x) for x in operands)
    kept = ([n for at, n in enumerate(shape) if at != dim] for shape, dim in zip(shapes, dims))
    return [jax.ShapeDtypeStruct(shape, "float32") for shape in kept]


#: Each table of rules, and how the operands follow from a rule's positional arguments.
TABLES: list[tuple[Any, Callable]] = [
    (ad.primitive_jvps, lambda primals, tangents: primals),
    (ad.primitive_transposes, lambda cotangent, *operands: operands),
    (batching.fancy_primitive_batchers, _rows),
]
if isinstance(batching.primitive_batchers, dict):  # later it only writes to the last one
    TABLES.append((batching.primitive_batchers, _rows))
#: Newer tables, each with the old one that it goes before.
_SHORTCUTS = {
    "primitive_linearizations": ad.primitive_jvps,
    "fancy_transposes": ad.primitive_transposes,
}


class _Shortcuts(UserDict):
    """A newer table, but for the primitives whose rule in the old one has been replaced since."""

    def __init__(self, newer: dict, old: dict, on_effect: Callable[[], None]) -> None:
        self.data, self._old, self._on_effect = newer, old, on_effect
        self._original = {primitive: old.get(primitive) for primitive in newer}

    def __contains__(self, primitive: Any) -> bool:
        rule = self._old.get(primitive)
        if self._original.get(primitive, rule) is rule:
            return primitive in self.data
        self._on_effect()
        return False

    def get(self, primitive: Any, default: Any = None) -> Any:
        return self.data[primitive] if primitive in self else default


def shortcuts(on_effect: Callable[[], None]) -> dict[str, Any]:
    """What to put in the place of each newer table that `AUTODIFF` has."""
    tables = vars(AUTODIFF)
    return {
        name: _Shortcuts(tables[name], old, on_effect)
        for name, old in _SHORTCUTS.items()
        if name in tables
    }


def forget_shortcuts(primitive: Primitive) -> None:
    for name in _SHORTCUTS:
        vars(AUTODIFF).get(name, {}).pop(primitive, None)


def lowering_in(entry: Any) -> Callable:
    """JAX's table held the rules themselves, and old code borrows them from it."""
    return entry.rule if type(entry).__name__ == "LoweringRuleEntry" else entry


def is_run_by_impl(primitive: Primitive) -> bool:
    """Not so one that uses a newer way to say what binding it does."""
    return all(
        getattr(getattr(primitive, name), "__func__", None) is getattr(Primitive, name)
        for name in ("bind_with_trace", "is_high")
        if hasattr(Primitive, name)
    )


def rules_of_a_standard_primitive(standard_primitive: Callable) -> dict[str, Callable]:
    """Those that it has come to need, for a result that is laid out as the compiler likes."""
    rules: dict[str, Callable] = {
        "sharding_rule": lambda *avals, **params: NamedSharding(abstract_mesh(), PartitionSpec()),
        "vma_rule": lambda *avals, **params: find("core:standard_vma_rule")("it", *avals),
    }
    taken = inspect.signature(standard_primitive).parameters
    return {name: rule for name, rule in rules.items() if name in taken}
