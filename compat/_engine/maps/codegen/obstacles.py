"""What has no equal in plain JAX, where it stands, and what to write."""

import itertools
import os
from collections.abc import Callable
from pathlib import Path
from traceback import walk_tb

import jax

from .... import _jax
from ...lowering.stage2_analyse.annotated import AnnotatedEqn, Trait, walk
from ...lowering.stage4_rewrite.named_map import NamedMap
from ...lowering.transfer import Transfer
from .literals import NoPlainForm

_NOT_THE_USERS = f"{Path(__file__).parents[3]}{os.sep}", f"{Path(jax.__file__).parent}{os.sep}"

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
_ONE_ROW = (
    "Give each device one row of the axis, or take what you need from `lax.all_gather(x, name)`"
)


def require_plain(title: str, named_map: NamedMap, trace_port: Callable[[], object]) -> None:
    """Raises NoPlainForm with the line that is in the way."""
    refusal = f"{title} cannot be written in plain JAX"
    own = {layout.name for layout in named_map.plan.logical}
    for op in walk(named_map.body.ops):
        key = op.eqn.params["kind"] if op.name == "compat_transfer" else op.name
        is_of_inner_map = key is Transfer.SUM and own.isdisjoint(op.axes)
        if key in _OURS and not is_of_inner_map:
            what, advice = _OURS[key]
            raise NoPlainForm(f"{refusal}: {_line(op)} has {what}. {advice}.")
    for op in itertools.islice(filter(_may_be_beyond_vmap, walk(named_map.body.ops)), 1):
        try:
            trace_port()
        except Exception as error:
            said = str(error).partition("\n")[0]
            obstacle = f"{_line(op)} has a `{op.name}` of a kind that `vmap` lacks ({said})"
            raise NoPlainForm(f"{refusal}: {obstacle}. {_ONE_ROW}.") from error


def _may_be_beyond_vmap(op: AnnotatedEqn) -> bool:
    """It has no groups, no partial permutation, and only reductions over several names."""
    if op.inner or not op.crosses:
        return bool(op.traits & Trait.RBG) and not op.inner
    moves_several = len(op.axes) > 1 and op.name not in ("psum", "pmax", "pmin")
    return moves_several or op.name == "ppermute" or bool(op.eqn.params.get("axis_index_groups"))


def _line(op: AnnotatedEqn) -> str:
    frames = walk_tb(_jax.user_traceback(op.eqn))
    lines = [f"{frame.f_code.co_filename}:{line}" for frame, line in frames]
    return next((line for line in reversed(lines) if not line.startswith(_NOT_THE_USERS)), op.where)
