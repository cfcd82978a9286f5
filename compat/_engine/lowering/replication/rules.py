"""For each kind of primitive, how values vary through it and how it is replayed."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from jax.extend.core import ClosedJaxpr, Primitive

from .... import _jax
from ...._errors import UnsupportedPrimitiveError
from ..jaxprs import struct_of
from ..stage1_plan.layouts import NO_NAMES, Layout, Names, Plan
from ..stage2_analyse import variation
from ..stage2_analyse.analysis import Analysis
from ..stage2_analyse.annotated import AnnotatedEqn, AnnotatedJaxpr, Trait, walk
from ..stage2_analyse.annotated import PrimitiveRule as Rule
from ..stage2_analyse.tracing import jaxpr_and_tree
from ..transfer import Transfer
from . import custom_rules, rewriting

#: For the primitives that JAX does not define: from the axes over which each operand is
#: replicated, and the parameters, to those of the results.
REGISTERED: dict[Primitive, Callable[..., Any]] = {}


class ShardAnalysis(Analysis):
    """Its names are the mesh axes themselves."""

    @classmethod
    def over(cls, sizes: Mapping[Hashable, int], gathers_replicate: bool = False) -> Analysis:
        """Until JAX 0.4.16, the result of `all_gather` counted as replicated."""
        plan = Plan({axis: Layout(axis, n, (axis,), n) for axis, n in sizes.items()}, sizes)
        rules = _RULES | {"all_gather": _GATHER_THAT_REPLICATES} if gathers_replicate else _RULES
        return cls(plan, (), lambda name: rules.get(name, _OTHER))

    def trace(self, function: Callable[..., Any], args: Any) -> tuple[ClosedJaxpr, Any]:
        with _jax.untyped():
            try:
                return jaxpr_and_tree(function, args)
            except ValueError as error:
                if not _jax.is_mesh_mismatch(error):
                    raise
            # A gradient by a closed-over array has that array's mesh, which ours must not contest.
            with _jax.no_ambient_mesh():
                return jaxpr_and_tree(function, list(map(struct_of, args)))


def require_known(body: AnnotatedJaxpr) -> None:
    for op in walk(body.ops):
        if op.rule is _OTHER and not _is_known(op):
            raise UnsupportedPrimitiveError(
                f"No replication rule for {op.where}, so shard_map cannot tell whether its "
                "results are the same on all devices. Pass check_rep=False, or call "
                "compat.legacy.replication.register_standard_check on the primitive."
            )


def can_be_typed(body: AnnotatedJaxpr, axes: Names) -> bool:
    """Whether JAX's own check would follow every step. It does not know all that we do."""
    return all(_can_be_typed(op, axes) for op in walk(body.ops))


def _can_be_typed(op: AnnotatedEqn, axes: Names) -> bool:
    eqn = op.eqn
    if not _jax.is_built_in(eqn.primitive) and op.name != "compat_transfer":
        return False
    if op.traits & Trait.HIDDEN_RULES or eqn.primitive.name == "call_hi_primitive":
        return False
    if op.rule.communicates:
        names = {axis for axis in op.axes if not isinstance(axis, int)}
        if not names <= axes or (op.rule is _REDUCTION and eqn.params["axis_index_groups"]):
            return False
    return _jax.check_follows(eqn.primitive)


def _is_known(op: AnnotatedEqn) -> bool:
    return _jax.is_jax_primitive(op.eqn) or op.eqn.primitive in REGISTERED


def _over_every_axis(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    return [frozenset(analysis.plan.layouts)] * len(op.eqn.outvars)


def _other(analysis: Analysis, op: AnnotatedEqn) -> Sequence[Names]:
    """Arithmetic, unless it shows a sign of being more."""
    eqn, axes = op.eqn, frozenset(analysis.plan.layouts)
    if eqn.primitive in REGISTERED:
        return _as_registered(axes, op)
    is_collective = "axis_name" in eqn.params or _jax.named_axes_in_effects(eqn)
    if is_collective or not _is_known(op):
        op.traits |= Trait.HIDDEN_RULES
        return _over_every_axis(analysis, op)
    names = variation.with_any_operand(analysis, op)
    is_scalar_reducer = all(not aval.shape for body in op.inner for aval in body.jaxpr.in_avals)
    if not is_scalar_reducer or any(body.traits & Trait.NAMES for body in op.inner):
        op.traits |= Trait.HIDDEN_RULES
    return names


def _as_registered(axes: Names, op: AnnotatedEqn) -> list[Names]:
    rule = REGISTERED[op.eqn.primitive]
    replicated = rule(_jax.abstract_mesh(), *(set(axes - n) for n in op.in_names), **op.eqn.params)
    if not isinstance(replicated, list | tuple):
        replicated = [replicated] * len(op.eqn.outvars)
    return [frozenset() if each is None else axes - set(each) for each in replicated]


def _transfer(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    """The old `pbroadcast`, and the sum that a gradient inside the body makes of it."""
    if op.eqn.params["kind"] is Transfer.SUM:
        return variation.rows_agree(analysis, op)
    op.crosses = NO_NAMES
    return variation.rows_differ(analysis, op)


_REDUCTION = Rule(variation.rows_agree, rewriting.reduction, communicates=True)
_EXCHANGE = Rule(variation.rows_differ, rewriting.collective, communicates=True)
_GATHER_THAT_REPLICATES = Rule(variation.rows_agree, rewriting.collective, communicates=True)
_FROM_THE_HOST = Rule(_over_every_axis, rewriting.as_it_is)
_PASSES_THROUGH = Rule(variation.like_each_operand, rewriting.as_it_is)
_INLINED = Rule(variation.call, rewriting.inlined)
_SEALED = Rule(variation.with_any_operand, rewriting.arithmetic, traits=Trait.HIDDEN_RULES)
_OTHER = Rule(_other, rewriting.arithmetic)

# fmt: off
_RULES: dict[str, Rule] = {
    **dict.fromkeys(["psum", "psum2", "psum_invariant", "pmax", "pmin"], _REDUCTION),
    **dict.fromkeys(["all_gather", "all_to_all", "ppermute", "reduce_scatter"], _EXCHANGE),
    "pbroadcast": Rule(variation.rows_differ, rewriting.collective, True, Trait.HIDDEN_RULES),
    "pvary": Rule(variation.rows_differ, rewriting.collective, True, Trait.HIDDEN_RULES),
    "compat_transfer": Rule(_transfer, rewriting.transfer, communicates=True),
    "axis_index": Rule(variation.axis_index, rewriting.as_it_is, traits=Trait.NAMES),

    "jit": Rule(variation.call, rewriting.call),
    "remat2": Rule(variation.call, rewriting.call),
    **dict.fromkeys(["call", "closed_call", "eval_jaxpr", "composite", "remat_opt"], _INLINED),
    "cond": Rule(variation.cond, rewriting.cond),
    "scan": Rule(variation.scan, rewriting.scan),
    "while": Rule(variation.while_loop, rewriting.while_loop),
    "custom_linear_solve": Rule(variation.with_any_operand, rewriting.linear_solve),
    "shard_map": Rule(variation.call, rewriting.nested_map, traits=Trait.HIDDEN_RULES),

    "custom_jvp_call": Rule(variation.call, custom_rules.custom_jvp, traits=Trait.CUSTOM_JVP),
    "custom_root": Rule(variation.call, custom_rules.custom_jvp, traits=Trait.CUSTOM_JVP),
    "custom_vjp_call": Rule(variation.call, custom_rules.custom_vjp, traits=Trait.CUSTOM_VJP),
    **dict.fromkeys(["custom_vmap_call", "linear_call", "custom_lin"], _SEALED),

    **dict.fromkeys(["debug_callback", "io_callback", "pure_callback"], _FROM_THE_HOST),
    **dict.fromkeys(["device_put", "optimization_barrier"], _PASSES_THROUGH),
    **dict.fromkeys(["id_tap", "compat_retype"], _PASSES_THROUGH),
    "reshard": Rule(variation.like_each_operand, rewriting.reshard),
    "new_ref": Rule(_over_every_axis, rewriting.as_it_is, traits=Trait.HIDDEN_RULES),
}
# fmt: on
