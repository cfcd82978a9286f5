"""The pass that annotates a jaxpr, following each primitive's record.

Its answer errs only toward "varies", and never says less than `vmap` would.
"""

from collections.abc import Callable, Sequence
from typing import Any

from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal

from .... import _jax
from ...._errors import JAXTypeError
from ..jaxprs import close, is_placed, nbytes
from ..stage1_plan.layouts import NO_NAMES, Names, Plan
from .annotated import LARGE_BYTES, AnnotatedEqn, AnnotatedJaxpr, PrimitiveRule, Trait
from .products import link_products
from .tracing import Scope, trace


class Analysis:
    def __init__(
        self, plan: Plan, scopes: tuple[Scope, ...], rule_for: Callable[[str], PrimitiveRule]
    ) -> None:
        """`scopes` are the maps around the body, its own included."""
        self.plan, self.scopes, self._rule_for = plan, scopes, rule_for
        self._done: dict[tuple[Any, ...], AnnotatedJaxpr] = {}
        self._compatible = {NO_NAMES}

    def afresh(self) -> "Analysis":
        """The same analysis, holding on to none of the jaxprs that this one has seen."""
        return type(self)(self.plan, self.scopes, self._rule_for)

    def trace(self, function: Callable[..., Any], args: Any) -> tuple[ClosedJaxpr, Any]:
        """Trace more code, such as a custom rule, as the body was traced."""
        return trace(function, args, self.scopes)

    def annotate(self, jaxpr: Any, in_names: Sequence[Names]) -> AnnotatedJaxpr:
        key = (jaxpr, *in_names)
        if key not in self._done:
            self._done[key] = self._annotate_jaxpr(close(jaxpr), in_names)
        return self._done[key]

    def require_compatible(self, names: Names, where: str) -> None:
        if clash := self.plan.clash(names):
            first, second, resource = clash
            raise JAXTypeError(
                f"The named axes {first!r} and {second!r} meet in {where}, but both are assigned "
                f"to the resource {resource!r}, which can split only one axis of a value. Give "
                "them different axis_resources, or leave one without any."
            )
        self._compatible.add(names)

    def _annotate_jaxpr(self, jaxpr: ClosedJaxpr, in_names: Sequence[Names]) -> AnnotatedJaxpr:
        body = AnnotatedJaxpr(jaxpr, in_names)
        varies: dict[Any, Names] = dict.fromkeys(jaxpr.jaxpr.constvars, NO_NAMES)
        varies.update(zip(jaxpr.jaxpr.invars, in_names, strict=True))

        def read(atoms: Sequence[Any]) -> list[Names]:
            return [NO_NAMES if isinstance(atom, Literal) else varies[atom] for atom in atoms]

        is_large = any(nbytes(var.aval) > LARGE_BYTES for var in jaxpr.jaxpr.constvars)
        if is_large or any(map(is_placed, jaxpr.consts)):
            body.traits |= Trait.LARGE_CONSTANT
        for eqn in jaxpr.jaxpr.eqns:
            op = self._annotate_eqn(eqn, read(eqn.invars))
            varies.update(zip(eqn.outvars, op.out_names, strict=True))
            body.ops.append(op)
            if op.traits:
                _inherit(body, op)
        body.out_names = read(jaxpr.jaxpr.outvars)
        if body.crosses:
            link_products(body)
        return body

    def _annotate_eqn(self, eqn: JaxprEqn, in_names: list[Names]) -> AnnotatedEqn:
        name = _jax.primitive_name(eqn)
        rule = self._rule_for(name)
        op = AnnotatedEqn(eqn, name, rule, in_names, traits=int(rule.traits))
        if rule.communicates or Trait.NAMES in rule.traits:
            self._note_axes(op)
        op.out_names = rule.varies(self, op)
        for body in op.inner:
            _inherit(op, body)
        if any(_jax.is_typed_by_mesh(atom.aval) for atom in (*eqn.invars, *eqn.outvars)):
            op.traits |= Trait.MESH_TYPED
        if eqn.effects and _jax.has_side_effect(eqn):
            op.traits |= Trait.SIDE_EFFECT
        elif op.inner:  # a kernel's writes to its own buffers, say, do not show outside it
            op.traits &= ~Trait.SIDE_EFFECT
        for names in op.out_names:
            if names not in self._compatible:
                self.require_compatible(names, f"the result of {op.where}")
        return op

    def _note_axes(self, op: AnnotatedEqn) -> None:
        """A collective that an inner vmap has made positional names nothing."""
        names = {axis for axis in op.axes if axis in self.plan.layouts or not isinstance(axis, int)}
        op.mentions = frozenset(names.intersection(self.plan.layouts))
        if names:
            op.traits |= Trait.NAMES
        if names and op.rule.communicates:
            op.traits |= Trait.COMMUNICATES
            op.crosses = op.mentions
            if unshared := {lay.name for lay in self.plan.own(op.mentions) if lay.shares_nothing}:
                op.in_names = [operand | unshared for operand in op.in_names]


def _inherit(whole: AnnotatedEqn | AnnotatedJaxpr, part: AnnotatedEqn | AnnotatedJaxpr) -> None:
    whole.traits |= part.traits
    whole.mentions |= part.mentions
    whole.crosses |= part.crosses
