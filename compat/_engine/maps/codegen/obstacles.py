"""What has no equal in plain JAX, where it stands, and what to write."""

import os
from collections.abc import Hashable, Sequence
from pathlib import Path
from traceback import walk_tb
from types import TracebackType

import jax

from .... import _jax
from ...lowering.stage2_analyse.annotated import AnnotatedEqn, Trait, walk
from ...lowering.stage4_rewrite.named_map import NamedMap
from ...lowering.transfer import Transfer
from ..call import Call
from ..call_plan import CallPlan
from ..rows import is_unnamed
from .source import can_write

_NOT_THE_USERS = (
    f"{Path(__file__).parents[3]}{os.sep}",
    f"{Path(jax.__file__).parent}{os.sep}",
    "<port",
)

#: The steps of our own that a body can hold. Those of maps within it have ports of their own.
_OURS = {
    Transfer.SUM: (
        "a `pdot` or an einsum over a named axis",
        "Write `lax.psum(lax.dot_general(...), name)`. If the body differentiates it, divide "
        "that gradient by `lax.psum(1, name)`, since the transpose of psum is another psum",
    ),
    Transfer.REDUCE_TO: (
        "a gradient with `reduce_axes`",
        "Take it with `jax.grad`, and write `lax.psum(gradient, name)` for the unmapped arguments",
    ),
    Transfer.CLAIM: (
        "an old `with_sharding_constraint` or `pjit`",
        "Delete it: the body of a named map already runs on one device",
    ),
    "id_tap": ("a `host_callback` tap", "Write `jax.debug.callback`"),
    "compat_device_id": ("a callback that asks for its device", "Pass it `lax.axis_index(name)`"),
}


class NoPlainForm(NotImplementedError):
    def __init__(self, plan: CallPlan, obstacle: str, advice: str) -> None:
        super().__init__(f"{plan.title} cannot be written in plain JAX: {obstacle}. {advice}.")


def require_plain_call(call: Call, plan: CallPlan) -> None:
    if call.host_local and not call.at_top_level:
        raise NoPlainForm(
            plan,
            f"at {plan.called_at} it takes each process's own slice under a transform",
            "Move the transform into the body",
        )
    names = [layout.name for layout in plan.names.logical] if plan.names else []
    for name in [*names, *(plan.mesh.axis_names if plan.mesh else ())]:
        if not (can_write(name) or is_unnamed(name)):
            where = f"the axis {name!r}, at {plan.made_at}, cannot be written as source"
            raise NoPlainForm(plan, where, "Name it with a string")


def require_plain_body(plan: CallPlan, named_map: NamedMap) -> None:
    own = {layout.name for layout in named_map.plan.logical}
    for op in walk(named_map.body.ops):
        key = op.eqn.params["kind"] if op.name == "compat_transfer" else op.name
        is_of_inner_map = key is Transfer.SUM and own.isdisjoint(op.axes)
        if key in _OURS and not is_of_inner_map:
            what, advice = _OURS[key]
            raise NoPlainForm(plan, f"{_line(op)} has {what}", advice)


def require_fit_for_vmap(plan: CallPlan, named_map: NamedMap) -> None:
    """It would run, but give other numbers."""
    for op in walk(named_map.body.ops):
        if op.traits & Trait.RBG and not op.inner:
            obstacle = f"{_line(op)} draws from an `rbg` key, of which `vmap` uses the first row's"
            raise NoPlainForm(plan, obstacle, "Use threefry keys, or one row for each device")


def require_fit_for_shard_map(
    plan: CallPlan, named_map: NamedMap, mesh_names: Sequence[Hashable]
) -> None:
    """It would run, but do something else."""
    has_copies = named_map.plan.free_axes(frozenset(lay.name for lay in named_map.plan.logical))
    for op in walk(named_map.body.ops):
        if (
            op.name == "ppermute"
            and op.axes[1:]
            and [n for n in mesh_names if n in op.axes] != [*op.axes]
        ):
            obstacle = f"{_line(op)} permutes over several axes, and not in the mesh's order"
            raise NoPlainForm(plan, obstacle, "Permute over one axis at a time")
        if op.name == "io_callback" and has_copies:
            obstacle = f"the `io_callback` at {_line(op)} would run on each copy of a row"
            raise NoPlainForm(
                plan, obstacle, "Use a mesh whose axes are all used in axis_resources"
            )


def from_failure(plan: CallPlan, named_map: NamedMap, error: Exception) -> NoPlainForm:
    """JAX has refused to trace a form."""
    said = f"{type(error).__name__}: {str(error).splitlines()[0] if str(error) else ''}"
    if op := next(filter(_is_beyond_vmap, walk(named_map.body.ops)), None):
        return NoPlainForm(
            plan,
            f"{_line(op)} has a `{op.name}` of a kind that `vmap` lacks ({said})",
            "Make the axis as large as its number of devices, or take the elements that you need "
            "from `lax.all_gather(x, name)`",
        )
    where = f"JAX refuses {_users_line(error.__traceback__) or plan.made_at} ({said})"
    return NoPlainForm(plan, where, "Rewrite that so that it works under `jax.vmap`")


def _is_beyond_vmap(op: AnnotatedEqn) -> bool:
    """It has no groups, no partial permutation, and only reductions over several names."""
    if not op.crosses or op.inner:
        return False
    moves_several = len(op.axes) > 1 and op.name not in ("psum", "pmax", "pmin")
    return moves_several or op.name == "ppermute" or bool(op.eqn.params.get("axis_index_groups"))


def _line(op: AnnotatedEqn) -> str:
    return _users_line(_jax.user_traceback(op.eqn)) or op.where


def _users_line(traceback: TracebackType | None) -> str | None:
    lines = [
        f"{frame.f_code.co_filename}:{line}"
        for frame, line in walk_tb(traceback)
        if not frame.f_code.co_filename.startswith(_NOT_THE_USERS)
    ]
    return lines[-1] if lines else None
