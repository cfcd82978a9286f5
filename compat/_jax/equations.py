"""The equations of a jaxpr, read and applied in the same way on every release.

Newer releases wrap some operations in one primitive, `call_hi_primitive`, whose only parameter is
an object that expands into ordinary equations. Here those pass for the primitives they replace.
"""

import functools
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from traceback import walk_tb
from types import TracebackType
from typing import Any

from jax.extend import source_info_util
from jax.extend.core import JaxprEqn, Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import NamedSharding, PartitionSpec

from .meshes import abstract_mesh, abstract_mesh_option
from .options import locally
from .private import Missing, lookup
from .release import JAX
from .tracing import ShapedArray, Tracer

_AxisEffect = lookup("core:NamedAxisEffect", "the maps")
_axis_aware_batchers = lookup("interpreters.batching:fancy_primitive_batchers", "collectives")

_JAX_SOURCE = os.path.join("jax", "_src", "")

#: The name under which the lowering knows a primitive, or the class of an expanding object.
_RENAMED = {
    "pjit": "jit",
    "xla_call": "call",
    "checkpoint": "remat2",
    "custom_vjp_call_jaxpr": "custom_vjp_call",
    "debug_print": "debug_callback",
    "mutable_array": "new_ref",
    "CustomJVPTraced": "custom_jvp_call",
    "CustomVJPTraced": "custom_vjp_call",
    "CustomRoot": "custom_root",
    "OptRemat": "remat_opt",
    "RematTraced": "remat2",
}


class MapName(str):
    """As a jitted function's name, it marks the call as that of a map, also once transformed."""

    map_title: str


def primitive_name(eqn: JaxprEqn) -> str:
    """The primitive's name in the newest release."""
    name = eqn.primitive.name
    if name == "call_hi_primitive":
        return _name_of_expanding(eqn)
    return _RENAMED.get(name, name)


def _name_of_expanding(eqn: JaxprEqn) -> str:
    operation = _expanding_object(eqn)
    kind: Any = type(operation)
    takes_arrays = all(type(atom.aval) is ShapedArray for atom in (*eqn.invars, *eqn.outvars))
    holds_code = any(callable(p) or hasattr(p, "eqns") for p in operation.params.values())
    if not takes_arrays or (is_jax_primitive(eqn) and not holds_code):
        return kind.__name__
    # Any other is a body with derivative rules of its own, which is what a custom call is.
    base = next(cls for cls in reversed(kind.__mro__) if hasattr(cls, "expand"))
    by_rules = "custom_vjp_call" if kind.jvp is base.jvp else "custom_jvp_call"
    return _RENAMED.get(kind.__name__, by_rules)


def params_of(eqn: JaxprEqn) -> Mapping[str, Any]:
    is_expanding = eqn.primitive.name == "call_hi_primitive"
    return _expanding_object(eqn).params if is_expanding else eqn.params


def _expanding_object(eqn: JaxprEqn) -> Any:
    (operation,) = eqn.params.values()
    while type(operation).__name__ == "VmapOf":
        operation = operation.prim
    return operation


def expand(eqn: Any, operands: Sequence[Any]) -> list[Any]:
    """Apply the body of a call that shows no jaxpr."""
    return list(eqn.primitive.to_lojax(*operands, **eqn.params))


def is_jax_primitive(eqn: JaxprEqn) -> bool:
    """Whether JAX itself defines the operation, as against a library or the user."""
    if eqn.primitive.name == "call_hi_primitive":
        return type(_expanding_object(eqn)).__module__.startswith("jax.")
    return eqn.primitive in _jax_primitives()


def is_built_in(primitive: Primitive) -> bool:
    return primitive in _jax_primitives()


@functools.cache
def _jax_primitives() -> set[Primitive]:
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("jax._src.")]
    values = (value for module in modules for value in list(vars(module).values()))
    return {value for value in values if issubclass(type(value), Primitive)}


def bind_arguments(primitive: Any, params: dict) -> tuple[Sequence, dict]:
    """What `bind` takes before the operands and after them, for an equation's parameters."""
    found = primitive.get_bind_params(params)
    return found if isinstance(found, tuple) else ((), found)


def implementation_of(primitive: Any, params: dict) -> Callable:
    """Its `impl`, as a function of the operands."""
    functions, params = bind_arguments(primitive, dict(params))
    return functools.partial(primitive.impl, *params.pop("subfuns", functions), **params)


def bind(eqn: JaxprEqn, operands: Sequence[Any], **changes: Any) -> list[Any]:
    """Apply an equation to new operands, keeping its source line and the options it was under."""
    functions, params = bind_arguments(eqn.primitive, {**eqn.params, **changes})
    name_stack = source_info_util.current_name_stack() + eqn.source_info.name_stack
    # The equation also remembers its mesh, but we move it into a shard_map.
    mesh = abstract_mesh()
    with (
        source_info_util.user_context(eqn.source_info.traceback, name_stack=name_stack),
        eqn.ctx.manager,
        locally(abstract_mesh_option, mesh),
    ):
        results = eqn.primitive.bind(*functions, *operands, **params)
    results = list(results) if eqn.primitive.multiple_results else [results]
    if (0, 5) <= JAX < (0, 7) and not mesh.empty:
        # Here a call that was traced with no mesh gives results typed with none.
        return [_retype_p.bind(x, mesh=mesh) if _lacks_mesh(x) else x for x in results]
    return results


def _lacks_mesh(x: Any) -> bool:
    return isinstance(x, Tracer) and hasattr(x.aval, "sharding") and not is_typed_by_mesh(x.aval)


def retyped_for(mesh: Any, x: Any) -> Any:
    """`x` with `mesh` in its type, in the releases whose results take their sharding from that."""
    return _retype_p.bind(x, mesh=mesh.abstract_mesh) if (0, 5) <= JAX < (0, 8) else x


def _transpose_retype(cotangent: Any, x: Any, mesh: Any) -> list[Any]:
    if not is_typed_by_mesh(x.aval):
        return [cotangent]
    return [_retype_p.bind(cotangent, mesh=x.aval.sharding.mesh)]


_retype_p = Primitive("compat_retype")
_retype_p.def_impl(lambda x, mesh: x)
_retype_p.def_abstract_eval(lambda x, mesh: x.update(sharding=NamedSharding(mesh, PartitionSpec())))
ad.deflinear2(_retype_p, _transpose_retype)
batching.defvectorized(_retype_p)
mlir.register_lowering(_retype_p, lambda context, x, mesh: [x])


def is_typed_by_mesh(aval: Any) -> bool:
    """From 0.5 on, a sharded array's type names its mesh, and so do those computed from it."""
    return JAX >= (0, 5) and isinstance(aval, ShapedArray) and not aval.sharding.mesh.empty


def scan_arity(eqn: JaxprEqn) -> tuple[int, int]:
    """How many of a scan's operands are constants, and how many are its carry."""
    if "ft_in" not in eqn.params:
        return eqn.params["num_consts"], eqn.params["num_carry"]
    consts, carry, _ = eqn.params["ft_in"].unpack()
    return len(consts), len(carry)


def scan_tangents(eqn: JaxprEqn) -> Sequence[bool]:
    """Which operands `jvp` has marked as linear. Newer releases need no such marks."""
    return eqn.params.get("linear", ())


def linear_solve_parts(eqn: JaxprEqn, operands: Sequence[Any]) -> list[tuple[Any, list[Any]]]:
    """Each function of a linear solve, and the operands that it closes over."""
    remaining = iter(operands)
    consts = [list(islice(remaining, count)) for count in eqn.params["const_lengths"]]
    return [part for part in zip(eqn.params["jaxprs"], consts) if part[0] is not None]


def draws_rbg_bits(eqn: JaxprEqn) -> bool:
    """Whether a primitive on keys, or on their bits, uses XLA's own generator."""
    return eqn.primitive.name == "rng_bit_generator" or "rbg" in str(eqn.invars[0].aval)


def is_ordered_callback(eqn: JaxprEqn) -> bool:
    return bool(eqn.params.get("ordered")) or "Ordered" in str(eqn.params.get("effect"))


def user_traceback(eqn: JaxprEqn) -> TracebackType | None:
    """The frames that were running when an equation was traced, without JAX's own."""
    recorded, kept = eqn.source_info.traceback, None
    frames: list[Any] = list(walk_tb(recorded.as_python_traceback())) if recorded else []
    for frame, line in reversed(frames):
        if _JAX_SOURCE not in frame.f_code.co_filename:
            kept = TracebackType(kept, frame, 0, line)
    return kept


def calls_jax_library(eqn: JaxprEqn) -> bool:
    """Whether it is a jitted function of JAX's, whose cached equations cite its first caller."""
    jaxpr = getattr(eqn.params.get("jaxpr"), "jaxpr", None)
    source = getattr(getattr(jaxpr, "debug_info", None), "func_src_info", None) or ""
    return primitive_name(eqn) == "jit" and _JAX_SOURCE in source


def has_side_effect(eqn: JaxprEqn) -> bool:
    return any(not isinstance(effect, _AxisEffect) for effect in eqn.effects)


def named_axes_in_effects(eqn: Any) -> set[Any]:
    """The axis names that an equation declares it speaks of. Not every collective does."""
    return {effect.name for effect in eqn.effects if isinstance(effect, _AxisEffect)}


def uses_axes(names: Sequence[Any]) -> set[Any]:
    """The effects by which a primitive declares that."""
    return {_AxisEffect(name) for name in names}


def register_axis_aware_batcher(primitive: Primitive, rule: Callable[..., Any]) -> None:
    """Give a primitive a vmap rule that is told the name of the axis."""
    if isinstance(_axis_aware_batchers, Missing):
        primitive.bind = _axis_aware_batchers  # type: ignore[method-assign]  # so each use says why
    else:
        _axis_aware_batchers[primitive] = rule


def unwrap_constant(constant: Any) -> Any:
    """The user's own array, where tracing has boxed a NumPy constant."""
    boxed = type(constant).__name__ in ("LiteralArray", "TypedNdArray")
    return getattr(constant, "val", constant) if boxed else constant
