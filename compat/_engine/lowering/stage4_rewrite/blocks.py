"""One device's work: a vmap over each name's block, inside a loop where there are several."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Literal

from .... import _jax
from ..jaxprs import is_inexact, nbytes, read
from ..stage1_plan.layouts import Block, Labels, Layout, Names, union
from ..stage2_analyse.annotated import AnnotatedEqn, AnnotatedJaxpr, Trait
from .context import LoweringContext
from .interpreter import Values, run_ops

#: Copying a row of this size costs little beside the work on it.
_LIGHT_ROW_BYTES = 8 << 10


class DeviceWork:
    """Peels the names off the arguments one by one, and puts them back on the results."""

    def __init__(
        self, body: AnnotatedJaxpr, in_labels: Sequence[Labels], out_labels: Sequence[Labels]
    ) -> None:
        self._body = body
        self._jaxpr = body.jaxpr.jaxpr
        self._in_labels = dict(zip(self._jaxpr.invars, in_labels))
        self._out_labels = out_labels

    def run(
        self, context: LoweringContext, consts: Sequence[Any], args: Sequence[Any]
    ) -> list[Any]:
        values = dict(zip([*self._jaxpr.constvars, *self._jaxpr.invars], [*consts, *args]))
        plan = context.plan
        layouts = [lay for lay in plan.layouts.values() if lay in plan.logical or lay.rows > 1]
        # Loops go innermost, so that work they need not repeat can be done just outside them.
        layouts.sort(key=lambda layout: layout.steps > 1)
        with _jax.classic_scan():
            return self._over(context, layouts, self._body.ops, values)

    def _over(
        self,
        context: LoweringContext,
        layouts: list[Layout],
        ops: list[AnnotatedEqn],
        values: Values,
    ) -> list[Any]:
        if not layouts:
            run_ops(context, ops, values)
            return list(map(_as_array, read(values, self._jaxpr.outvars), self._jaxpr.outvars))
        layout = layouts[0]
        names = frozenset(layout.name for layout in layouts)
        dims = {
            var: _dimension(labels, layout.name, names)
            for var, labels in self._in_labels.items()
            if layout.name in labels
        }
        out_dims = [_dimension(labels, layout.name, names) for labels in self._out_labels]
        if layout.steps == 1:
            return self._vectorised(context, layouts, ops, values, dims, out_dims, layout.rows)
        ops = _run_invariant(context, ops, values, names)
        return self._looped(context, layouts, ops, values, dims, out_dims)

    def _vectorised(
        self,
        context: LoweringContext,
        layouts: list[Layout],
        ops: list[AnnotatedEqn],
        values: Values,
        dims: dict[Any, Any],
        out_dims: Sequence[int | None],
        width: int,
    ) -> list[Any]:
        """One block. A result without the name is that of the block's first row."""
        name = layouts[0].name

        def row(here: LoweringContext, mapped: list[Any]) -> list[Any]:
            return self._over(here, layouts[1:], ops, {**values, **dict(zip(dims, mapped))})

        if width == 1:
            results = row(context, [lax.squeeze(values[var], [dim]) for var, dim in dims.items()])
            return [x if d is None else lax.expand_dims(x, [d]) for x, d in zip(results, out_dims)]
        dropped = [d is None and name in names for d, names in zip(out_dims, self._body.out_names)]
        block = Block(name, width, len(context.analysis.scopes))
        results = jax.vmap(
            lambda mapped: row(replace(context, vmaps={**context.vmaps, name: block}), mapped),
            in_axes=(list(dims.values()),),
            out_axes=[0 if drop else dim for drop, dim in zip(dropped, out_dims)],
            axis_name=block,
            axis_size=width,
        )([values[var] for var in dims])
        return [x[0] if drop else x for x, drop in zip(results, dropped)]

    def _looped(
        self,
        context: LoweringContext,
        layouts: list[Layout],
        ops: list[AnnotatedEqn],
        values: Values,
        dims: dict[Any, Any],
        out_dims: Sequence[int | None],
    ) -> list[Any]:
        """Equal blocks in a scan, which carries the results without the name; then any tail."""
        layout = layouts[0]
        count, tail = divmod(layout.rows, layout.block)
        whole = count * layout.block
        leading = [None if dim is None else 0 for dim in out_dims]
        unnamed = [i for i, dim in enumerate(out_dims) if dim is None]

        def block(offset: Any, rows: list[Any], width: int) -> list[Any]:
            here = replace(context, offsets={**context.offsets, layout.name: offset})
            inputs = {**values, **dict(zip(dims, rows))}
            return self._vectorised(
                here, layouts, ops, inputs, dict.fromkeys(dims, 0), leading, width
            )

        def step(carry: Any, rows: list[Any]) -> Any:
            offset, firsts = carry
            results = block(offset, list(map(_set_apart, rows)), layout.block)
            firsts = [lax.select(offset == 0, results[i], x) for i, x in zip(unnamed, firsts)]
            stacked = [None if dim is None else x for x, dim in zip(results, out_dims)]
            return (offset + layout.block, firsts), stacked

        rows = [jnp.moveaxis(values[var], dim, 0) for var, dim in dims.items()]
        blocks = [x[:whole].reshape(count, layout.block, *x.shape[1:]) for x in rows]
        start = jnp.int32(0), [self._blank(i, layouts[1:]) for i in unnamed]
        (_, firsts), stacked = lax.scan(step, start, blocks, length=count)
        results: list[Any] = [None if x is None else lax.collapse(x, 0, 2) for x in stacked]
        if tail:
            last = block(jnp.int32(whole), [x[whole:] for x in rows], tail)
            results = [
                None if x is None else jnp.concatenate([x, y]) for x, y in zip(results, last)
            ]
        first = iter(firsts)
        return [
            next(first) if d is None else jnp.moveaxis(x, 0, d) for x, d in zip(results, out_dims)
        ]

    def _blank(self, result: int, inner: list[Layout]) -> Any:
        """Zeros like a result that has the dimensions of the `inner` names."""
        aval: Any = self._jaxpr.outvars[result].aval
        rows, sizes = {layout.name: layout.rows for layout in inner}, iter(aval.shape)
        labels = [name for name in self._out_labels[result] if name is None or name in rows]
        return jnp.zeros(
            [next(sizes) if name is None else rows[name] for name in labels], aval.dtype
        )


def _set_apart(block: Any) -> Any:
    """Where XLA fuses the slicing of a block into a broadcast, it no longer vectorises that."""
    is_small = nbytes(block) <= len(block) * _LIGHT_ROW_BYTES
    is_wanted = _jax.BARRIERS_STOP_FUSION and is_small and is_inexact(block)
    return lax.optimization_barrier(block) if is_wanted else block


def _as_array(x: Any, atom: Any) -> Any:
    """JAX 0.7.2 forgets that a literal was a Python number."""
    if isinstance(x, _jax.Tracer):
        return x
    x = jnp.asarray(x)
    is_lost = atom.aval.weak_type and not x.weak_type and isinstance(atom, Literal)
    return _jax.weakly_typed(x) if is_lost else x


def _dimension(labels: Labels, name: Hashable, remaining: Names) -> int | None:
    """Where `name` stands in a value that has lost every name but the `remaining` ones."""
    left = [label for label in labels if label is None or label in remaining]
    return left.index(name) if name in left else None


def _run_invariant(
    context: LoweringContext, ops: list[AnnotatedEqn], values: Values, names: Names
) -> list[AnnotatedEqn]:
    """Run the equations that have nothing to do with `names`, and return the others."""
    postponed: list[AnnotatedEqn] = []
    pending: set[int] = set()
    for op in ops:
        if (
            names & union([*op.in_names, op.mentions])
            or op.traits & Trait.SIDE_EFFECT
            or not pending.isdisjoint(map(id, op.eqn.invars))
        ):
            postponed.append(op)
            pending.update(map(id, op.eqn.outvars))
        else:
            run_ops(context, [op], values)
    return postponed
