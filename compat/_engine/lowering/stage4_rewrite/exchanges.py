"""The collectives that move rows about: gather, all-to-all, scatter, permute and broadcast."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from ..stage1_plan.layouts import Names
from ..stage2_analyse.annotated import AnnotatedEqn
from .collectives import Rewrite, collective
from .context import LoweringContext
from .keys import via_key_data
from .participants import Participants, pick
from .reductions import group_table, reduce_block, reduce_groups

Params = dict[str, Any]


def exchange(move: Callable[..., Any]) -> Rewrite:
    """The rewrite that applies `move` to each operand, with the names that it varies over."""

    @functools.wraps(move)
    def rewrite(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
        rows = Participants(context, op.axes)
        return [
            via_key_data(functools.partial(move, rows, varies=varies, params=op.eqn.params), x)
            for x, varies in zip(map(jnp.asarray, operands), op.in_names)
        ]

    return collective(rewrite)


@exchange
def all_gather(rows: Participants, x: Any, varies: Names, params: Params) -> Any:
    axis, tiled, groups = params["all_gather_dimension"], params["tiled"], _groups(params)
    own = rows.context.plan.layouts
    moving = [layout.name in varies or layout.name not in own for layout in rows.layouts]
    if rows.is_exact and (groups or all(moving)):
        return lax.all_gather(x, rows.mesh_axes, axis=axis, tiled=tiled, axis_index_groups=groups)
    if groups:
        by_row = pick(rows.gather(x), _peers(rows, groups))
    else:
        # A value that is the same along a name needs only repeating.
        names = [layout.name for layout, moves in zip(rows.layouts, moving) if moves]
        sizes = [layout.size for layout in rows.layouts]
        gathered = Participants(rows.context, names).gather(x)
        gathered = gathered.reshape(*np.where(moving, sizes, 1), *x.shape)
        by_row = jnp.broadcast_to(gathered, (*sizes, *x.shape)).reshape(rows.size, *x.shape)
    return _merge(by_row, axis) if tiled else jnp.moveaxis(by_row, 0, axis)


@exchange
def all_to_all(rows: Participants, x: Any, varies: Names, params: Params) -> Any:
    # `lax.all_to_all` reshapes around its primitive, which is therefore always tiled.
    split, concat, groups = params["split_axis"], params["concat_axis"], _groups(params)
    if rows.is_exact:
        return lax.all_to_all(
            x, rows.mesh_axes, split, concat, axis_index_groups=groups, tiled=True
        )
    if groups:
        everyones = rows.gather(_pieces(x, split, len(groups[0])))
        return _merge(pick(everyones, (_peers(rows, groups), _place(rows, groups))), concat)
    sent = rows.stack(rows.to_slots(_pieces(x, split, rows.size)))
    if rows.mesh_axes:
        sent = lax.all_to_all(sent, rows.mesh_axes, 1, 0, tiled=True)
    return _merge(rows.unstack(jnp.swapaxes(rows.to_rows(sent), 0, 1)), concat)


@exchange
def reduce_scatter(rows: Participants, x: Any, varies: Names, params: Params) -> Any:
    axis, tiled, groups = params["scatter_dimension"], params["tiled"], _groups(params)
    if rows.is_exact:
        return lax.psum_scatter(
            x, rows.mesh_axes, scatter_dimension=axis, axis_index_groups=groups, tiled=tiled
        )
    if groups:
        totals = _pieces(reduce_groups(rows, "psum", x, groups), axis, len(groups[0]))
        mine = pick(totals, _place(rows, groups))
    else:
        totals = rows.context.masked(_pieces(x, axis, rows.size), rows.layouts)
        totals = rows.to_slots(reduce_block(rows.context, "psum", totals, rows.layouts))
        if rows.mesh_axes:
            totals = lax.psum_scatter(totals, rows.mesh_axes, tiled=True)
        mine = rows.unstack(totals)
    return mine if tiled else jnp.squeeze(mine, axis)


@exchange
def ppermute(rows: Participants, x: Any, varies: Names, params: Params) -> Any:
    source_of = _sources(rows.size, params["perm"])
    if source_of.min() >= 0 and _is_shared(rows, varies):
        return x
    if rows.is_exact:
        pairs = [(source, row) for row, source in enumerate(source_of) if source >= 0]
        return _permute_devices(rows, x, pairs)

    # One round for each distance between two devices, carrying just the rows that go that far.
    sources = source_of[rows.row_at]
    sender, sender_slot = np.divmod(rows.home[sources], rows.slots)
    distances = np.where(
        sources < 0, -1, (np.arange(rows.devices)[:, None] - sender) % rows.devices
    )
    local = rows.stack(x)
    received = [jnp.zeros_like(local[:1])]
    found_at = np.zeros_like(sources)
    for distance in np.unique(distances[distances >= 0]):
        wanted = distances == distance
        receivers, place = np.nonzero(wanted)[0], (wanted.cumsum(1) - 1)[wanted]
        outbox = np.zeros((rows.devices, place.max() + 1), np.int32)
        outbox[sender[wanted], place] = sender_slot[wanted]
        found_at[wanted] = sum(map(len, received)) + place
        parcel = pick(local, rows.mine(outbox))
        if distance:
            pairs = [
                ((device - distance) % rows.devices, device) for device in np.unique(receivers)
            ]
            parcel = _permute_devices(rows, parcel, pairs)
        received.append(parcel)
    return pick(jnp.concatenate(received), rows.unstack(rows.mine(found_at)))


@exchange
def pbroadcast(rows: Participants, x: Any, varies: Names, params: Params) -> Any:
    if _is_shared(rows, varies):
        return x
    device, slot = divmod(int(rows.home[params["source"]]), rows.slots)
    return rows.context.from_device(rows.stack(x)[slot], rows.mesh_axes, device)


def _is_shared(rows: Participants, varies: Names) -> bool:
    own = rows.context.plan.layouts
    return all(layout.name in own and layout.name not in varies for layout in rows.layouts)


def _sources(size: int, perm: Sequence[tuple[int, int]]) -> np.ndarray:
    """For each row, the row that sends to it, or -1."""
    senders, receivers = np.array(perm, np.int64).reshape(-1, 2).T % size
    if len(set(senders)) < len(senders) or len(set(receivers)) < len(receivers):
        raise ValueError(
            f"ppermute needs distinct sources and distinct destinations among {size} indices, "
            f"but got {perm}."
        )
    sources = np.full(size, -1)
    sources[receivers] = senders
    return sources


def _permute_devices(rows: Participants, x: Any, pairs: Sequence[tuple[int, int]]) -> Any:
    """JAX numbers devices in the mesh's order of axes, whatever order it is given them in."""
    if not pairs:
        return jnp.zeros_like(x)
    in_mesh: list[Hashable] = list(rows.context.plan.mesh_shape)
    axes = sorted(rows.mesh_axes, key=lambda axis: in_mesh.index(axis) if axis in in_mesh else -1)
    numbers = np.arange(rows.devices).reshape([lax.psum(1, axis) for axis in axes])
    number = numbers.transpose([axes.index(axis) for axis in rows.mesh_axes]).ravel().tolist()
    return lax.ppermute(x, tuple(axes), [(number[source], number[to]) for source, to in pairs])


def _groups(params: Params) -> list[list[int]] | None:
    groups = params["axis_index_groups"]
    return groups and [list(members) for members in groups]


def _peers(rows: Participants, groups: list[list[int]]) -> Any:
    """The rows of this row's group, in order."""
    return pick(np.array(groups, np.int32)[group_table(rows.size, groups)[0]], rows.index)


def _place(rows: Participants, groups: list[list[int]]) -> Any:
    return pick(group_table(rows.size, groups)[1], rows.index)


def _pieces(x: Any, axis: int, count: int) -> Any:
    """Cut `axis` into `count` pieces, stacked along a new leading dimension."""
    shape = (*x.shape[:axis], count, x.shape[axis] // count, *x.shape[axis + 1 :])
    return jnp.moveaxis(x.reshape(shape), axis, 0)


def _merge(pieces: Any, axis: int) -> Any:
    """The inverse of `_pieces`."""
    return lax.collapse(jnp.moveaxis(pieces, 0, axis), axis, axis + 2)
