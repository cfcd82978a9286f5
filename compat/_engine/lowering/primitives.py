"""One record for each primitive that is not plain arithmetic on a row.

A record says how values vary through the primitive, whether it communicates, and how it is
rewritten. Any other primitive is checked by `unlisted`, and refused if it uses one of our names.
"""

from .stage2_analyse import variation
from .stage2_analyse.annotated import PrimitiveRule as Rule
from .stage2_analyse.annotated import Trait
from .stage2_analyse.unlisted import linearised_custom_vjp, unlisted
from .stage4_rewrite import collectives, control_flow, custom_rules, effects, exchanges, plain

_REDUCTION = Rule(variation.rows_agree, collectives.reduction, communicates=True)
_CALL = Rule(variation.call, control_flow.call)
_PASSES_THROUGH = Rule(variation.like_each_operand, plain.as_it_is)
_RANDOM = Rule(variation.random_bits, plain.random_bits)
_LINEARISED = Rule(linearised_custom_vjp, plain.as_it_is)
_UNLISTED = Rule(unlisted, plain.as_it_is, is_sealed=True)

# fmt: off
RULES: dict[str, Rule] = {
    "psum": _REDUCTION,
    "pmax": _REDUCTION,
    "pmin": _REDUCTION,
    "all_gather":     Rule(variation.rows_agree,  exchanges.all_gather,     communicates=True),
    "pbroadcast":     Rule(variation.rows_agree,  exchanges.pbroadcast,     communicates=True),
    "all_to_all":     Rule(variation.rows_differ, exchanges.all_to_all,     communicates=True),
    "ppermute":       Rule(variation.ppermute,    exchanges.ppermute,       communicates=True),
    "reduce_scatter": Rule(variation.rows_differ, exchanges.reduce_scatter, communicates=True),
    "compat_transfer": Rule(variation.transfer,   collectives.transfer,     communicates=True),
    "axis_index":     Rule(variation.axis_index,  collectives.axis_index,   traits=Trait.NAMES),

    "jit": _CALL,
    "call": _CALL,
    "closed_call": _CALL,
    "composite": _CALL,
    "eval_jaxpr": _CALL,
    "remat_opt": _CALL,
    "remat2": Rule(variation.call, control_flow.remat),
    "cond":   Rule(variation.cond, control_flow.cond),
    "scan":   Rule(variation.scan, control_flow.scan),
    "while":  Rule(variation.while_loop, control_flow.while_loop),
    "custom_linear_solve": Rule(variation.linear_solve, control_flow.sealed, is_sealed=True),
    "linear_call": Rule(variation.with_any_operand, control_flow.sealed,
                        traits=Trait.HIDDEN_RULES, is_sealed=True),

    "custom_jvp_call":  Rule(variation.call, custom_rules.custom_jvp, traits=Trait.CUSTOM_JVP),
    "custom_vjp_call":  Rule(variation.custom_vjp, custom_rules.custom_vjp,
                             traits=Trait.CUSTOM_VJP),
    "custom_vmap_call": Rule(variation.custom_vmap, custom_rules.custom_vmap,
                             traits=Trait.HIDDEN_RULES),
    "custom_root":      Rule(variation.call, custom_rules.custom_root,
                             traits=Trait.CUSTOM_JVP | Trait.HIDDEN_RULES),
    "custom_lin": _LINEARISED,
    "call_hi_primitive_linearized": _LINEARISED,

    "debug_callback": Rule(variation.over_every_name, effects.debug_callback),
    "io_callback":    Rule(variation.over_every_name, effects.io_callback),
    "pure_callback":  Rule(variation.with_any_operand, plain.as_it_is),
    "id_tap":         Rule(variation.with_any_operand, effects.tap),
    "compat_device_id": Rule(variation.with_any_operand, effects.device_id, traits=Trait.NAMES),
    "new_ref":        Rule(variation.over_every_name, plain.as_it_is),

    "sharding_constraint": Rule(variation.like_each_operand, plain.constraint,
                                traits=Trait.CONSTRAINT),
    "device_put": _PASSES_THROUGH,
    "optimization_barrier": _PASSES_THROUGH,
    "random_bits": _RANDOM,
    "random_fold_in": _RANDOM,
    "random_split": _RANDOM,
    "rng_bit_generator": _RANDOM,
}
# fmt: on


def rule_for(primitive: str) -> Rule:
    return RULES.get(primitive, _UNLISTED)
