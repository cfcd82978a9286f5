"""A primitive with no record is taken as it is only once it is seen to use none of our names."""

from collections.abc import Hashable, Iterator
from typing import Any

import jax

from .... import _jax
from ...._errors import UnsupportedPrimitiveError
from ..jaxprs import struct
from ..stage1_plan.layouts import Names
from .analysis import Analysis
from .annotated import AnnotatedEqn, Trait
from .variation import with_any_operand


def unlisted(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    out_names = with_any_operand(analysis, op)
    for name in _names_used(op, analysis.plan.layouts):
        raise UnsupportedPrimitiveError(
            f"{op.where} uses the axis name {name!r}, but jax-compat has no rule for that "
            "primitive, and so cannot spread it over devices. Do the collective outside that "
            "primitive with a function of jax.lax, or upgrade jax-compat."
        )
    return out_names


def linearised_custom_vjp(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    """What `jax.jvp` leaves of a custom_vjp inside another rule. Its own rule is out of reach."""
    out_names = unlisted(analysis, op)
    op.traits |= Trait.HIDDEN_RULES
    for layout in analysis.plan.logical:
        if layout.size > 1 and any(layout.name not in names for names in op.in_names):
            raise UnsupportedPrimitiveError(
                f"{op.where} is a custom_vjp inside a custom_jvp rule, on a value that is not "
                f"mapped over {layout.name!r}. Apply that function outside the map."
            )
    return out_names


def _names_used(op: AnnotatedEqn, ours: Any) -> Iterator[Hashable]:
    """Looks wherever a name can hide, the cheapest places first."""
    eqn = op.eqn
    if eqn.effects:
        yield from _jax.named_axes_in_effects(eqn).intersection(ours)
    for body in op.inner:
        yield from body.mentions

    is_from_jax = _jax.is_jax_primitive(eqn)
    holds_code = False
    for key, value in _jax.params_of(eqn).items():
        holds_code = holds_code or (callable(value) and not isinstance(value, type))
        if not is_from_jax or "axis" in key or "axes" in key:
            items = value if isinstance(value, tuple | list | frozenset) else [value]
            yield from (name for name in ours if any(_is_name(item, name) for item in items))

    if ours and (holds_code or not is_from_jax):
        op.traits |= Trait.HIDDEN_RULES
        missed = _name_missed_when_lowered(op)
        yield from (name for name in ours if str(name) == missed)


def _is_name(item: Any, name: Hashable) -> bool:
    """An integer in a parameter is a position, even if an axis has it for a name."""
    return type(item) is type(name) and not isinstance(item, int) and item == name


def _name_missed_when_lowered(op: AnnotatedEqn) -> str | None:
    """Lower the equation by itself with no name bound, and see if it asks for one."""
    try:
        operands = [struct(atom.aval) for atom in op.eqn.invars]
        with _jax.no_axis_names():
            jax.jit(lambda *args: _jax.bind(op.eqn, args)).lower(*operands)
    except NameError as error:
        return _jax.unbound_axis_name(error)
    except Exception:  # if it matters, it will fail again in its proper place
        pass
    return None
