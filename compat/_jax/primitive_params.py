"""The parameters of JAX's own primitives, as an old release had them and as today's wants them."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, NamedTuple

import jax
from jax import lax
from jax.extend.core import Primitive
from packaging.version import Version

from .._settings import settings
from .private import find, lookup
from .tracing import no_axis_names

Shapes = Sequence[tuple[int, ...]]

_UNARY = "cbrt cos exp exp2 expm1 log log1p logistic rsqrt sin sqrt tan tanh"
#: For each primitive that has gained a parameter, a function of a matrix that binds it.
_SAMPLES: dict[str, Callable] = {
    **{name: getattr(lax, name) for name in _UNARY.split()},
    "broadcast_in_dim": lambda x: lax.broadcast(x, [2]),
    "conv_general_dilated": lambda x: lax.conv(x[None], x[..., None], [1], "SAME"),
    "convert_element_type": lambda x: x.astype("int32"),
    "dot_general": lambda x: lax.dot(x, x),
    "iota": lambda x: lax.iota("int32", 2),
    "mul": lambda x: lax.mul(x, x),
    "reduce_max": lambda x: x.max(),
    "reduce_min": lambda x: x.min(),
    "reduce_sum": lambda x: x.sum(),
    "reshape": lambda x: x.reshape(4),
    "top_k": lambda x: lax.top_k(x, 1),
}


class _Param(NamedTuple):
    """One that only some releases have."""

    #: The value that says nothing more than the other parameters and the operands' shapes do.
    implied: Callable[[Mapping, Shapes], Any] = lambda params, shapes: None
    #: Code for these releases expects it. By default no old code does.
    since: str = "0"
    until: str = "0"

    @property
    def is_expected(self) -> bool:
        return settings.is_before(Version(self.until)) and not settings.is_before(
            Version(self.since)
        )


def _scan_count(group: int, params: Mapping, shapes: Shapes) -> int:
    return len(params["ft_in"].unpack()[group])


def _scan_groups(*counts: int) -> Any:
    pack, nones = (lookup(f"flattree:{name}", "old uses of scan_p") for name in ("pack", "nones"))
    return pack(tuple(map(nones, counts)))


def _scan_operands(params: Mapping, shapes: Shapes) -> Any:
    counts = params["num_consts"], params["num_carry"]
    return _scan_groups(*counts, len(params["jaxpr"].in_avals) - sum(counts))


def _scan_results(params: Mapping, shapes: Shapes) -> Any:
    return _scan_groups(params["num_carry"], len(params["jaxpr"].out_avals) - params["num_carry"])


_GAINED = dict.fromkeys(["accuracy", "out_dtype", "out_sharding", "out_type", "sharding"], _Param())
#: For each primitive whose parameters have changed, those that may have.
CHANGED_PARAMS: dict[Primitive, dict[str, _Param]] = {
    **{getattr(lax, f"{name}_p"): _GAINED for name in _SAMPLES},
    lax.conv_general_dilated_p: {
        **_GAINED,
        "lhs_shape": _Param(lambda _, shapes: shapes[0], until="0.4.4"),
        "rhs_shape": _Param(lambda _, shapes: shapes[1], until="0.4.4"),
    },
    lax.top_k_p: {
        "axis": _Param(lambda _, shapes: len(shapes[0]) - 1),
        "is_stable": _Param(lambda *_: True),
    },
    lax.cond_p: {"linear": _Param(lambda _, shapes: (False,) * (len(shapes) - 1), until="0.4.31")},
    lax.scan_p: {
        "num_consts": _Param(functools.partial(_scan_count, 0), until="0.11"),
        "num_carry": _Param(functools.partial(_scan_count, 1), until="0.11"),
        "linear": _Param(lambda _, shapes: (False,) * len(shapes), until="0.10"),
        "_split_transpose": _Param(lambda *_: False, "0.4.26", "0.10"),
        "ft_in": _Param(_scan_operands),
        "ft_out": _Param(_scan_results),
    },
}
#: The counts say all that these do, whatever their value.
_SCAN_GROUPS = ("ft_in", "ft_out")

_scan = find("lax.control_flow.loops:_scan_impl")
#: None leaves a primitive's parameters alone, as it must for the `bind` in its own sample.
_installed: dict[Primitive, Set[str] | None] = {
    lax.cond_p: set(),
    lax.scan_p: _scan and CHANGED_PARAMS[lax.scan_p].keys() & inspect.signature(_scan).parameters,
}


def _taken_today(primitive: Primitive) -> Set[str] | None:
    """Those of its changed parameters that the installed JAX has."""
    if primitive not in _installed:
        _installed[primitive] = None
        with no_axis_names():
            matrix = jax.ShapeDtypeStruct((2, 2), "float32")
            sample = jax.make_jaxpr(_SAMPLES[primitive.name])(matrix)
        params = next(eqn.params for eqn in sample.eqns if eqn.primitive is primitive)
        _installed[primitive] = params.keys() & CHANGED_PARAMS[primitive]
    return _installed[primitive]


def shapes_of(operands: Sequence[Any]) -> Shapes:
    """They may be values, the atoms of an equation, or abstract values."""
    return [getattr(getattr(x, "aval", x), "shape", ()) for x in operands]


def as_today(primitive: Primitive, params: dict, operands: Sequence[Any]) -> dict:
    """What the installed JAX takes. It is the same dict if that was right already."""
    changed = CHANGED_PARAMS[primitive]
    given = changed.keys() & dict.keys(params)
    if given and primitive not in _installed and given <= _GAINED.keys():
        return params  # as nearly every call is, which then needs no sample
    if (taken := _taken_today(primitive)) is None or given == taken:
        return params
    shapes, stale = shapes_of(operands), _SCAN_GROUPS if "num_carry" in given else ()
    kept = {k: v for k, v in dict.items(params) if k in taken or k not in changed}
    missing = [key for key in taken if key not in given or key in stale]
    return kept | {key: changed[key].implied(params, shapes) for key in missing}


def as_before(primitive: Primitive, params: dict, shapes: Shapes) -> dict:
    """What code for `--as` expects. A parameter that it does not know stays if it has an effect."""
    today = dict(dict.items(params))
    old = dict(today)
    for key, param in CHANGED_PARAMS.get(primitive, {}).items():
        if key not in today:
            if param.is_expected:
                old[key] = param.implied(today, shapes)
        elif not param.is_expected and (
            key in _SCAN_GROUPS or today[key] == param.implied(today, shapes)
        ):
            del old[key]
    return old


def lost(primitive: Primitive, params: dict, shapes: Shapes) -> dict:
    """The parameters that some old release had, and the installed one has not."""
    changed = CHANGED_PARAMS.get(primitive, {}).items()
    gone = [(k, one) for k, one in changed if one.until != "0" and k not in dict.keys(params)]
    return {key: param.implied(params, shapes) for key, param in gone}
