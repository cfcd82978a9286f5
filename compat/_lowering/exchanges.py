"""The collectives that move rows about: gather, all-to-all, scatter, permute and broadcast."""

from collections.abc import Hashable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from .plan import Names
from .reductions import group_table, reduce_groups
from .span import Span, pick

Params = dict[str, Any]


def all_gather(span: Span, x: Any, varies: Names, params: Params) -> Any:
    axis, tiled, groups = params["all_gather_dimension"], params["tiled"], _groups(params)
    own = span.position.plan.layouts
    moving = [layout.name in varies or layout.name not in own for layout in span.layouts]
    if span.is_exact and (groups or all(moving)):
        return lax.all_gather(x, span.mesh_axes, axis=axis, tiled=tiled, axis_index_groups=groups)
    if groups:
        by_row = pick(span.gather(x), _peers(span, groups))
    else:
        # A value that is the same along a name needs only repeating.
        names = [layout.name for layout, moves in zip(span.layouts, moving) if moves]
        sizes = [layout.size for layout in span.layouts]
        gathered = Span(span.position, names).gather(x)
        gathered = gathered.reshape(*np.where(moving, sizes, 1), *x.shape)
        by_row = jnp.broadcast_to(gathered, (*sizes, *x.shape)).reshape(span.size, *x.shape)
    return _merge(by_row, axis) if tiled else jnp.moveaxis(by_row, 0, axis)


def all_to_all(span: Span, x: Any, varies: Names, params: Params) -> Any:
    # `lax.all_to_all` reshapes around its primitive, which is therefore always tiled.
    split, concat, groups = params["split_axis"], params["concat_axis"], _groups(params)
    if span.is_exact:
        return lax.all_to_all(
            x, span.mesh_axes, split, concat, axis_index_groups=groups, tiled=True
        )
    if groups:
        everyones = span.gather(_pieces(x, split, len(groups[0])))
        return _merge(pick(everyones, (_peers(span, groups), _place(span, groups))), concat)
    sent = span.stack(span.to_slots(_pieces(x, split, span.size)))
    if span.mesh_axes:
        sent = lax.all_to_all(sent, span.mesh_axes, 1, 0, tiled=True)
    return _merge(span.unstack(jnp.swapaxes(span.to_rows(sent), 0, 1)), concat)


def reduce_scatter(span: Span, x: Any, varies: Names, params: Params) -> Any:
    axis, tiled, groups = params["scatter_dimension"], params["tiled"], _groups(params)
    if span.is_exact:
        return lax.psum_scatter(
            x, span.mesh_axes, scatter_dimension=axis, axis_index_groups=groups, tiled=tiled
        )
    if groups:
        totals = _pieces(reduce_groups(span, "psum", x, groups), axis, len(groups[0]))
        mine = pick(totals, _place(span, groups))
    else:
        totals = span.position.masked(_pieces(x, axis, span.size), span.layouts)
        totals = span.to_slots(span.position.reduce_block("psum", totals, span.layouts))
        if span.mesh_axes:
            totals = lax.psum_scatter(totals, span.mesh_axes, tiled=True)
        mine = span.unstack(totals)
    return mine if tiled else jnp.squeeze(mine, axis)


def ppermute(span: Span, x: Any, varies: Names, params: Params) -> Any:
    source_of = _sources(span.size, params["perm"])
    if span.is_exact:
        pairs = [(source, row) for row, source in enumerate(source_of) if source >= 0]
        return _permute_devices(span, x, pairs)

    # One round for each distance between two devices, carrying just the rows that go that far.
    sources = source_of[span.row_at]
    sender, sender_slot = np.divmod(span.home[sources], span.slots)
    distances = np.where(
        sources < 0, -1, (np.arange(span.devices)[:, None] - sender) % span.devices
    )
    local = span.stack(x)
    received = [jnp.zeros_like(local[:1])]
    found_at = np.zeros_like(sources)
    for distance in np.unique(distances[distances >= 0]):
        wanted = distances == distance
        receivers, place = np.nonzero(wanted)[0], (wanted.cumsum(1) - 1)[wanted]
        outbox = np.zeros((span.devices, place.max() + 1), np.int32)
        outbox[sender[wanted], place] = sender_slot[wanted]
        found_at[wanted] = sum(map(len, received)) + place
        parcel = pick(local, span.mine(outbox))
        if distance:
            pairs = [
                ((device - distance) % span.devices, device) for device in np.unique(receivers)
            ]
            parcel = _permute_devices(span, parcel, pairs)
        received.append(parcel)
    return pick(jnp.concatenate(received), span.unstack(span.mine(found_at)))


def pbroadcast(span: Span, x: Any, varies: Names, params: Params) -> Any:
    if all(
        lay.name in span.position.plan.layouts and lay.name not in varies for lay in span.layouts
    ):
        return x
    device, slot = divmod(int(span.home[params["source"]]), span.slots)
    return span.position.from_device(span.stack(x)[slot], span.mesh_axes, device)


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


def _permute_devices(span: Span, x: Any, pairs: Sequence[tuple[int, int]]) -> Any:
    """JAX numbers devices in the mesh's order of axes, whatever order it is given them in."""
    if not pairs:
        return jnp.zeros_like(x)
    in_mesh: list[Hashable] = list(span.position.plan.mesh_shape)
    axes = sorted(span.mesh_axes, key=lambda axis: in_mesh.index(axis) if axis in in_mesh else -1)
    numbers = np.arange(span.devices).reshape([lax.psum(1, axis) for axis in axes])
    number = numbers.transpose([axes.index(axis) for axis in span.mesh_axes]).ravel().tolist()
    return lax.ppermute(x, tuple(axes), [(number[source], number[to]) for source, to in pairs])


def _groups(params: Params) -> list[list[int]] | None:
    groups = params["axis_index_groups"]
    return groups and [list(members) for members in groups]


def _peers(span: Span, groups: list[list[int]]) -> Any:
    """The rows of this row's group, in order."""
    return pick(np.array(groups, np.int32)[group_table(span.size, groups)[0]], span.index)


def _place(span: Span, groups: list[list[int]]) -> Any:
    return pick(group_table(span.size, groups)[1], span.index)


def _pieces(x: Any, axis: int, count: int) -> Any:
    """Cut `axis` into `count` pieces, stacked along a new leading dimension."""
    shape = (*x.shape[:axis], count, x.shape[axis] // count, *x.shape[axis + 1 :])
    return jnp.moveaxis(x.reshape(shape), axis, 0)


def _merge(pieces: Any, axis: int) -> Any:
    """The inverse of `_pieces`."""
    return lax.collapse(jnp.moveaxis(pieces, 0, axis), axis, axis + 2)
