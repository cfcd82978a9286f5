"""Follows replication through a body that runs one primitive at a time."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import jax
from jax.extend.core import Primitive

from .... import _jax
from ...._jax import eager_shard_maps
from ..stage1_plan.layouts import NO_NAMES, Names
from ..stage2_analyse.annotated import AnnotatedJaxpr
from .rules import ShardAnalysis, require_known


def run_eagerly(
    body: Callable[[], Any],
    shards: Sequence[Any],
    in_names: Sequence[Names],
    sizes: Mapping[Hashable, int],
    check: bool,
) -> tuple[Any, list[Names]]:
    """The result of `body`, which uses `shards`, and the axes that each of its leaves varies over.

    Python can branch on a value that varies over none, as it could in the old releases.
    """

    def names_of(x: Any) -> Names:
        return eager_shard_maps.noted(x, of_constants=NO_NAMES, otherwise=frozenset(sizes))

    def note(values: Sequence[Any], names: Sequence[Names]) -> None:
        for x, varies in zip(values, names):
            eager_shard_maps.note(x, varies, is_same_everywhere=not varies)

    def observe(primitive: Primitive, operands: Any, params: dict[str, Any], results: Any) -> None:
        types = tuple(map(_jax.abstractify, operands))
        names = tuple(map(names_of, operands))
        frozen = tuple((key, tuple(x) if type(x) is list else x) for key, x in params.items())
        step = _analysed(primitive, frozen, types, names, tuple(sizes.items()))
        if check:
            require_known(step)
        note(results, step.out_names)

    note(shards, in_names)
    result = eager_shard_maps.observing(observe, body)
    return result, list(map(names_of, jax.tree.leaves(result)))


@functools.lru_cache(maxsize=1024)
def _analysed(
    primitive: Primitive, params: Any, types: Any, names: Sequence[Names], sizes: Any
) -> AnnotatedJaxpr:
    analysis = ShardAnalysis.over(dict(sizes), gathers_replicate=True)
    jaxpr, _ = analysis.trace(lambda *operands: primitive.bind(*operands, **dict(params)), types)
    return analysis.annotate(jaxpr, names)
