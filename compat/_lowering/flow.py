"""Which names each value of a traced body varies over, and which equations need rewriting.

The answer errs only toward "varies", and never says less than `vmap` would.
"""

import enum
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jax.extend import source_info_util
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal
from jax.sharding import Sharding

from .. import _seam
from .._errors import JAXTypeError
from .jaxprs import close, inner_jaxprs, nbytes
from .plan import MeshAxis, Names, Plan
from .primitives import Kind, transfer_p

NO_NAMES: Names = frozenset()
#: A constant above this size is worth passing as an argument.
LARGE_BYTES = 1 << 10

_SPREADING = {"all_to_all", "axis_index", "ppermute", "reduce_scatter"}
_AGREEING = {"all_gather", "pbroadcast", "pmax", "pmin", "psum"}


class Trait(enum.IntFlag):
    """What an equation does, itself or at any depth inside."""

    NONE = 0
    NAMES = enum.auto()
    CONSTRAINT = enum.auto()
    CALLBACK = enum.auto()
    SIDE_EFFECT = enum.auto()
    CUSTOM_JVP = enum.auto()
    CUSTOM_VJP = enum.auto()
    LARGE_CONSTANT = enum.auto()
    #: Draws from XLA's own generator, for which vmap uses the first row's key alone.
    RBG = enum.auto()
    #: Moves data across a name that is bound outside this map.
    OUTER_COLLECTIVE = enum.auto()
    #: Has the mesh of a closed-over array in its types, which would clash with shard_map's.
    MESH_TYPED = enum.auto()


_OWN_TRAITS = {
    "custom_jvp_call": Trait.CUSTOM_JVP,
    "custom_vjp_call": Trait.CUSTOM_VJP,
    "debug_callback": Trait.CALLBACK,
    "sharding_constraint": Trait.CONSTRAINT,
}


@dataclass(eq=False, slots=True)
class Step:
    """An equation, with the names that its operands and results vary over."""

    eqn: JaxprEqn
    kind: str
    inputs: Sequence[Names]
    outputs: Sequence[Names] = ()
    inner: Sequence["Flow"] = ()
    traits: int = 0
    #: Our names that it mentions, and those of them across which it moves data.
    mentions: Names = NO_NAMES
    crosses: Names = NO_NAMES
    #: For a sum over names: by operand, the matrix product that it alone consumes.
    products: "dict[int, Product] | None" = None


class Product(NamedTuple):
    step: Step
    #: A transpose may stand between it and the sum, as in the gradient of a weight.
    transpose: Step | None


@dataclass(eq=False)
class Flow:
    jaxpr: ClosedJaxpr
    inputs: Sequence[Names]
    outputs: Sequence[Names] = ()
    steps: list[Step] = field(default_factory=list)
    traits: int = 0
    mentions: Names = NO_NAMES
    crosses: Names = NO_NAMES

    def walk(self) -> Iterator[Step]:
        """Every step, at any depth."""
        for step in self.steps:
            yield step
            for flow in step.inner:
                yield from flow.walk()


def axes_of(eqn: JaxprEqn) -> tuple[Hashable, ...]:
    """The axes of a collective, with any positional ones."""
    axes = eqn.params["axes" if "axes" in eqn.params else "axis_name"]
    return tuple(axes) if isinstance(axes, tuple | list) else (axes,)


def union(sets: Sequence[Names]) -> Names:
    return sets[0] if len(sets) == 1 else NO_NAMES.union(*sets)


class Analysis:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._flows: dict[tuple[Any, ...], Flow] = {}
        self._compatible = {NO_NAMES}

    def flow(self, jaxpr: Any, inputs: Sequence[Names]) -> Flow:
        key = (jaxpr, *inputs)
        if key not in self._flows:
            self._flows[key] = self._analyse(close(jaxpr), inputs)
        return self._flows[key]

    def require_compatible(self, names: Names, where: str) -> None:
        if clash := self._plan.clash(names):
            first, second, resource = clash
            raise JAXTypeError(
                f"The names {first!r} and {second!r} meet in {where}, but both are assigned to "
                f"the resource {resource!r}, which can split only one axis of a value. Give "
                "them different axis_resources, or leave one without any."
            )
        self._compatible.add(names)

    def _analyse(self, jaxpr: ClosedJaxpr, inputs: Sequence[Names]) -> Flow:
        flow = Flow(jaxpr, inputs)
        varies: dict[Any, Names] = dict.fromkeys(jaxpr.jaxpr.constvars, NO_NAMES)
        varies.update(zip(jaxpr.jaxpr.invars, inputs, strict=True))

        def read(atoms: Sequence[Any]) -> list[Names]:
            return [NO_NAMES if isinstance(atom, Literal) else varies[atom] for atom in atoms]

        if any(nbytes(var.aval) > LARGE_BYTES for var in jaxpr.jaxpr.constvars):
            flow.traits |= Trait.LARGE_CONSTANT
        for eqn in jaxpr.jaxpr.eqns:
            step = self._step(eqn, read(eqn.invars))
            varies.update(zip(eqn.outvars, step.outputs))
            flow.steps.append(step)
            if step.traits:
                flow.traits |= step.traits
                flow.mentions |= step.mentions
                flow.crosses |= step.crosses
        flow.outputs = read(jaxpr.jaxpr.outvars)
        if flow.crosses:
            _link_products(flow)
        return flow

    def _step(self, eqn: JaxprEqn, inputs: list[Names]) -> Step:
        step = Step(eqn, _seam.primitive_name(eqn), inputs)
        if step.kind in _SPREADING or step.kind in _AGREEING:
            self._collective(step)
        elif eqn.primitive is transfer_p:
            self._transfer(step)
        else:
            getattr(self, HIGHER_ORDER.get(step.kind, "_other"))(step)
        step.traits |= _OWN_TRAITS.get(step.kind, 0)
        if any(_seam.is_typed_by_mesh(atom.aval) for atom in (*eqn.invars, *eqn.outvars)):
            step.traits |= Trait.MESH_TYPED
        if _uses_rbg(step):
            step.traits |= Trait.RBG
        if eqn.effects and _seam.has_side_effect(eqn):
            step.traits |= Trait.SIDE_EFFECT
        for flow in step.inner:
            step.traits |= flow.traits
            step.mentions |= flow.mentions
            step.crosses |= flow.crosses
        for names in step.outputs:
            if names not in self._compatible:
                line = source_info_util.summarize(eqn.source_info)
                self.require_compatible(names, f"the result of `{step.kind}` at {line}")
        return step

    def _mention(self, step: Step) -> Names:
        step.mentions = frozenset(axes_of(step.eqn)).intersection(self._plan.layouts)
        if step.mentions:
            step.traits |= Trait.NAMES
        return step.mentions

    def _cross(self, step: Step, names: Names) -> None:
        step.crosses = names
        if any(axis not in names and not isinstance(axis, int) for axis in axes_of(step.eqn)):
            step.traits |= Trait.OUTER_COLLECTIVE

    def _collective(self, step: Step) -> None:
        names = self._mention(step)
        if step.kind == "axis_index":
            step.outputs = [names]
            return
        self._cross(step, names)
        if step.kind in _SPREADING or step.eqn.params.get("axis_index_groups"):
            step.outputs = [operand | names for operand in step.inputs]
        else:
            step.outputs = [operand - names for operand in step.inputs]

    def _transfer(self, step: Step) -> None:
        names, operand, kind = self._mention(step), step.inputs[0], step.eqn.params["kind"]
        if kind is Kind.SUM:
            self._cross(step, names)
        elif kind is Kind.REDUCE_TO:
            step.crosses = (names & operand) - step.inputs[1]
        elif kind is Kind.CLAIM:
            step.mentions = NO_NAMES
            self._require_free(operand, names)
        step.outputs = [operand - step.crosses]

    def _require_free(self, operand: Names, claimed: Names) -> None:
        for axis in self._plan.ordered(claimed):
            if clash := self._plan.clash(operand - claimed | {axis.name}):
                assert isinstance(axis.name, MeshAxis)
                raise JAXTypeError(
                    f"A PartitionSpec inside xmap uses the mesh axis {axis.name.name!r}, but the "
                    f"value carries the name {clash[0]!r}, which axis_resources has put on that "
                    "axis. Remove the axis from the spec."
                )

    def _call(self, step: Step) -> None:
        step.inner = [self.flow(next(inner_jaxprs(step.eqn)), step.inputs)]
        step.outputs = step.inner[0].outputs
        params = step.eqn.params
        declared = (*params.get("in_shardings", ()), *params.get("out_shardings", ()))
        if any(isinstance(sharding, Sharding) for sharding in declared):
            step.traits |= Trait.CONSTRAINT

    def _cond(self, step: Step) -> None:
        # Where rows disagree on the branch, vmap batches every operand.
        index = step.inputs[0]
        operands = [names | index for names in step.inputs[1:]]
        step.inner = [self.flow(branch, operands) for branch in step.eqn.params["branches"]]
        step.outputs = [union([index, *each]) for each in zip(*(f.outputs for f in step.inner))]

    def _scan(self, step: Step) -> None:
        start, length = _seam.scan_arity(step.eqn)
        inputs = list(step.inputs)
        while True:
            body = self.flow(step.eqn.params["jaxpr"], tuple(inputs))
            carry = inputs[start : start + length]
            widened = [before | after for before, after in zip(carry, body.outputs)]
            if widened == carry:
                break
            inputs[start : start + length] = widened
        step.inner, step.outputs = [body], [*carry, *body.outputs[length:]]

    def _while(self, step: Step) -> None:
        params = step.eqn.params
        test_consts, body_consts, carry = split_while(step.eqn, step.inputs)
        while True:
            test = self.flow(params["cond_jaxpr"], [*test_consts, *carry])
            body = self.flow(params["body_jaxpr"], [*body_consts, *carry])
            widened = [old | new | test.outputs[0] for old, new in zip(carry, body.outputs)]
            if widened == carry:
                break
            carry = widened
        step.inner, step.outputs = [test, body], carry

    def _other(self, step: Step) -> None:
        """Any result may depend on any operand, and on whatever inner jaxprs bring in."""
        names = union(step.inputs)
        if step.kind == "new_ref":  # anything may be written to it later
            names = frozenset(layout.name for layout in self._plan.logical)
        jaxprs = list(inner_jaxprs(step.eqn))
        while jaxprs:
            step.inner = [self.flow(j, [names] * len(close(j).in_avals)) for j in jaxprs]
            widened = union([names, *(out for flow in step.inner for out in flow.outputs)])
            if widened == names:
                break
            names = widened
        step.outputs = [names] * len(step.eqn.outvars)


HIGHER_ORDER = {
    **dict.fromkeys(
        ("jit", "closed_call", "remat2", "custom_jvp_call", "custom_vjp_call"), "_call"
    ),
    "cond": "_cond",
    "scan": "_scan",
    "while": "_while",
}


def _uses_rbg(step: Step) -> bool:
    if step.kind in ("random_bits", "random_fold_in", "random_split"):
        return "rbg" in str(step.eqn.invars[0].aval)
    return step.kind == "rng_bit_generator"


def split_while(eqn: JaxprEqn, operands: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
    """The constants of the test, those of the body, and the carry."""
    first = eqn.params["cond_nconsts"]
    second = first + eqn.params["body_nconsts"]
    return list(operands[:first]), list(operands[first:second]), list(operands[second:])


def _link_products(flow: Flow) -> None:
    jaxpr = flow.jaxpr.jaxpr
    atoms = [*jaxpr.outvars, *(atom for eqn in jaxpr.eqns for atom in eqn.invars)]
    uses = Counter(map(id, atoms))
    products: dict[int, Product] = {}
    for step in flow.steps:
        if step.kind == "dot_general":
            products[id(step.eqn.outvars[0])] = Product(step, None)
            continue
        atoms_in = enumerate(map(id, step.eqn.invars))
        sole = {i: products[atom] for i, atom in atoms_in if atom in products and uses[atom] == 1}
        if sole and step.kind == "transpose" and not sole[0].transpose:
            products[id(step.eqn.outvars[0])] = Product(sole[0].step, step)
        elif sole and step.crosses and not step.inner:
            step.products = sole
