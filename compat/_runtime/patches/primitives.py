"""What old custom primitives and jaxpr interpreters expect of JAX's classes and tables."""

import contextlib
import functools
import inspect
import operator
import sys
from collections.abc import Callable, Iterable
from types import GenericAlias, ModuleType
from typing import Any

import jax
from jax.extend import linear_util
from jax.extend.core import Jaxpr, JaxprEqn, Literal, Primitive
from jax.interpreters import ad, batching
from packaging.version import Version

from ..._jax import abstractify, is_built_in, old_jaxprs, open_jaxprs, private_object
from ..._jax.primitive_params import CHANGED_PARAMS, as_today
from ..._settings import settings
from .. import usage
from ..patcher import UNCHANGED, Patcher


def abstract_eval_without_effects(patcher: Patcher) -> None:
    def has_effects(result: Any) -> bool:
        """Without them, a result is an abstract value or a flat sequence of those."""
        is_pair = isinstance(result, tuple | list) and len(result) == 2
        return is_pair and isinstance(result[1], Iterable)

    def adding_effects(abstract_eval: Callable) -> Callable:
        @functools.wraps(abstract_eval)
        def with_effects(*args: Any, **params: Any) -> Any:
            result = abstract_eval(*args, **params)
            if has_effects(result) or usage.is_outside_jax(sys._getframe(1)):
                return result
            patcher.record()
            return result, frozenset()

        return with_effects

    def __init_subclass__(cls: Any, **options: Any) -> None:
        super(Primitive, cls).__init_subclass__(**options)
        owner = next(base for base in cls.__mro__ if "abstract_eval" in vars(base))
        is_new = owner is cls or not issubclass(owner, Primitive)  # which is a mixin
        if not (is_new and patcher.applies_to(sys._getframe(1))):
            return
        rule = vars(owner)["abstract_eval"]
        if isinstance(rule, staticmethod | classmethod):
            cls.abstract_eval = type(rule)(adding_effects(rule.__func__))
        elif inspect.isfunction(rule):
            cls.abstract_eval = adding_effects(rule)

    class Rule:
        def __get__(self, primitive: Primitive | None, kind: type) -> Callable:
            if primitive is None:
                return default
            rule = vars(primitive).get("abstract_eval") or functools.partial(default, primitive)
            if callers_expect_effects or not usage.is_outside_jax(sys._getframe(1)):
                return rule
            patcher.record()
            return lambda *avals, **params: rule(*avals, **params)[0]

        def __set__(self, primitive: Primitive, rule: Callable) -> None:
            is_old = usage.is_outside_jax(sys._getframe(1))
            vars(primitive)["abstract_eval"] = adding_effects(rule) if is_old else rule

    default = Primitive.abstract_eval
    callers_expect_effects = not settings.is_before(Version("0.3.6"))
    patcher.set(Primitive, "__init_subclass__", classmethod(__init_subclass__))
    patcher.set(Primitive, "abstract_eval", Rule())


def lost_members(patcher: Patcher) -> None:
    def zero(value: Any) -> Any:
        from ..._jax.old_autodiff import zero_from_value

        return zero_from_value(value)

    def join(aval: Any, other: Any) -> Any:
        from ..._jax.old_core import lattice_join

        return lattice_join(aval, other)

    def def_custom_bind(primitive: Primitive, bind: Callable) -> Callable:
        vars(primitive)["bind"] = bind
        return bind

    def no_value(aval: Any) -> Any:
        raise AttributeError(
            "An abstract value has no `val` any more, even under grad. Use "
            "jax.core.concrete_or_error(None, x) for the value of a tracer x."
        )

    counted, shaped = patcher.recording, jax.core.ShapedArray
    members = [
        (Primitive, "map_primitive", False),
        (Primitive, "def_custom_bind", counted(def_custom_bind)),
        (shaped, "val", property(no_value)),
        (old_jaxprs.Var, "count", property(counted(old_jaxprs.number_of))),
        (old_jaxprs.Var, "suffix", ""),
        (JaxprEqn, "_replace", counted(JaxprEqn.replace)),
        (jax.core.Trace, "__class_getitem__", classmethod(GenericAlias)),
        (ad.Zero, "from_value", staticmethod(counted(zero))),
        (ad.Zero, "from_primal_value", staticmethod(counted(zero))),
        (shaped, "at_least_vspace", counted(lambda aval: aval.to_tangent_aval())),
        (shaped, "join", counted(join)),
        (shaped, "strip_named_shape", counted(lambda aval: aval)),
    ]
    for owner, name, member in members:
        if not hasattr(owner, name):
            patcher.set(owner, name, member)
    is_earlier = counted(lambda var, other: var.count < other.count)
    patcher.decorate((old_jaxprs.Var, "__lt__"), lambda _: is_earlier)


def old_constructors(patcher: Patcher) -> None:
    def variable(today: Callable, var: Any, /, *args: Any) -> Any:
        restated = old_jaxprs.variable_arguments(*args)
        return today(var, *restated) if restated else UNCHANGED

    def literal(today: Callable, atom: Any, /, val: Any) -> None:
        today(atom, val, abstractify(val))

    def equation(today: Callable, eqn: Any, /, *fields: Any) -> None:
        *leading, source = fields
        made = private_object("jax.core.new_jaxpr_eqn")(*[*leading, frozenset()][:5], source)
        today(eqn, *leading[:4], made.effects, made.source_info, made.ctx)

    patcher.wrap(variable, (old_jaxprs.Var, "__init__"))
    patcher.rescue(literal, (Literal, "__init__"))
    patcher.rescue(equation, (JaxprEqn, "__init__"))


def unnamed_functions(patcher: Patcher) -> None:
    def wrap_init(today: Callable, f: Callable, params: Any = None) -> Any:
        return linear_util.wrap_init(f, params)

    patcher.rescue(wrap_init, old_jaxprs.WRAP_INIT)


def hash_tracers(patcher: Patcher) -> None:
    def identity(tracer: Any) -> int:
        if not patcher.applies_to(sys._getframe(1)):
            raise TypeError(f"unhashable type: {type(tracer).__name__!r}")
        patcher.record()
        return object.__hash__(tracer)

    patcher.set(jax.core.Tracer, "__hash__", identity)


def integer_tangents(patcher: Patcher) -> None:
    def defjvp(today: Callable, function: Any, jvp: Callable, *args: Any, **kwargs: Any) -> Any:
        from ..._jax.old_autodiff import with_integer_tangents

        today(function, with_integer_tangents(jvp, patcher.record), *args, **kwargs)
        return jvp

    def keeping_quiet(today: Callable) -> Callable:
        """Only a rule that meets an integer counts as an effect."""

        def method(*args: Any, **kwargs: Any) -> Any:
            is_old = patcher.applies_to(sys._getframe(1))
            return defjvp(today, *args, **kwargs) if is_old else today(*args, **kwargs)

        return method

    def apply_jvp(today: Callable, trace: Any, primitive: Any, operands: Any, params: dict) -> Any:
        """No JVP rule was asked about the integers that a custom rule gave."""
        operands = [old_jaxprs.without_integer_tangent(trace, operand) for operand in operands]
        return today(trace, primitive, operands, params)

    patcher.decorate((jax.custom_jvp, "defjvp"), keeping_quiet)
    patcher.replace(apply_jvp, old_jaxprs.APPLY_JVP)


def one_tracer_for_derivatives(patcher: Patcher) -> None:
    patcher.set(*old_jaxprs.REVERSE_TRACER, old_jaxprs.JVPTracer)


def unhashable_params(patcher: Patcher) -> None:
    def evaluate(today: Callable, primitive: Primitive, /, *avals: Any, **params: Any) -> Any:
        """JAX's cache also needs a weak reference to a parameter that can be called."""
        with contextlib.suppress(TypeError):
            hash(tuple(params.values()))
            if is_built_in(primitive):  # so the error is that of the rule itself
                return UNCHANGED
        old_jaxprs.never_cache_lowering(primitive)
        return primitive.abstract_eval(*avals, **params)

    def initialize(today: Callable, primitive: Primitive, /, *args: Any, **kwargs: Any) -> None:
        today(primitive, *args, **kwargs)
        if usage.is_outside_jax(sys._getframe(2)):
            old_jaxprs.never_cache_lowering(primitive)

    patcher.replace(initialize, (Primitive, "__init__"))
    patcher.rescue(evaluate, old_jaxprs.CACHED_ABSTRACT_EVAL)


def no_rule_for_zeros(patcher: Patcher) -> None:
    def is_zero(tangent: Any) -> bool:
        return type(tangent) is ad.Zero or getattr(tangent, "dtype", None) == jax.dtypes.float0

    def guarded(primitive: Primitive, rule: Callable | None) -> Callable:
        def jvp(primals: Any, tangents: Any, **params: Any) -> Any:
            if not all(map(is_zero, tangents)):
                if rule is None:
                    message = f"Differentiation rule for {primitive.name!r} not implemented"
                    raise NotImplementedError(message)
                return rule(primals, tangents, **params)
            from ..._jax.old_autodiff import zero_from_value

            patcher.record()
            results = primitive.bind(*primals, **params)
            return results, jax.tree.map(zero_from_value, results)

        return jvp

    def linearize(today: Callable, primitive: Primitive, /, *args: Any, **params: Any) -> Any:
        rule = ad.primitive_jvps.get(primitive)
        author = str(getattr(getattr(rule, "func", rule), "__module__", "jax."))
        is_foreign = not author.startswith(("jax.", f"{usage.PACKAGE}."))
        if is_foreign if rule else not is_built_in(primitive):
            patcher.set_item(ad.primitive_jvps, primitive, guarded(primitive, rule))
        return today(primitive, *args, **params)

    patcher.replace(linearize, old_jaxprs.LINEARIZE_BY_JVP)


def keep_named_shape(patcher: Patcher) -> None:
    def initialize(today: Callable, struct: Any, *args: Any, **kwargs: Any) -> Any:
        if len(args) < 3:
            return UNCHANGED
        today(struct, *args[:2], **dict(zip(["sharding"], args[3:])), **kwargs)
        if args[2]:
            object.__setattr__(struct, "__class__", _with_named_shape(args[2]))
        return None

    patcher.rescue(initialize, (jax.ShapeDtypeStruct, "__init__"))


def _with_named_shape(named_shape: dict) -> type:
    """An instance has no room for it."""
    members = {"__slots__": (), "named_shape": named_shape}
    return type("ShapeDtypeStruct", (jax.ShapeDtypeStruct,), members)


def plain_shapes(patcher: Patcher) -> None:
    def plain(leaf: Any) -> Any:
        if type(leaf) is not jax.ShapeDtypeStruct:
            return leaf
        mesh = getattr(leaf.sharding, "mesh", None)
        says_nothing = isinstance(mesh, jax.sharding.AbstractMesh) and not any(leaf.sharding.spec)
        if not (leaf.weak_type or says_nothing):
            return leaf
        patcher.record()
        sharding = None if says_nothing else leaf.sharding
        return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding)

    def eval_shape(today: Callable, /, *args: Any, **kwargs: Any) -> Any:
        shapes = today(*args, **kwargs)
        if not usage.is_outside_jax(sys._getframe(2)):
            return shapes
        leaves, structure = jax.tree.flatten(shapes)
        new = [plain(leaf) for leaf in leaves]
        return shapes if all(map(operator.is_, new, leaves)) else structure.unflatten(new)

    patcher.replace(eval_shape)


def batching_tables(patcher: Patcher) -> None:
    """Two tables have become objects that can only be written to, and that wrap each rule."""
    rules = batching.fancy_primitive_batchers

    def only_if_mapped(today: Callable, table: Any, primitive: Any, rule: Callable) -> None:
        def guarded(size: int, name: Any, trace: Any, args: Any, dims: Any, **params: Any) -> Any:
            values = [x for one in params.values() for x in (one if type(one) is tuple else [one])]
            if any(dim is not None for dim in dims) or (
                isinstance(name, str) and name in filter(lambda x: isinstance(x, str), values)
            ):
                return rule(size, name, trace, args, dims, **params)
            results = primitive.bind(*args, **params)
            return results, [None] * len(results) if primitive.multiple_results else None

        today(table, primitive, guarded)

    def rule_of(table: Any, primitive: Any) -> Callable:
        if primitive in plain:
            return plain[primitive]
        return functools.partial(rules[primitive], None)

    def remember(today: Callable, table: Any, primitive: Any, rule: Callable) -> None:
        plain[primitive] = rule
        today(table, primitive, rule)

    plain: dict[Any, Callable] = {}
    patcher.wrap(only_if_mapped, (type(batching.axis_primitive_batchers), "__setitem__"))
    if not isinstance(batching.primitive_batchers, dict):
        kind = type(batching.primitive_batchers)
        patcher.replace(remember, (kind, "__setitem__"))
        patcher.set(kind, "__getitem__", patcher.recording(rule_of))
        patcher.set(kind, "__contains__", patcher.recording(lambda _, key: key in rules))


def old_equations(patcher: Patcher) -> None:
    reader = old_jaxprs.Reader(usage.is_outside_jax, patcher.record)
    as_it_was = functools.partial(old_jaxprs.as_it_was, reader=reader)

    def trace_to_jaxpr(today: Callable, *args: Any, **kwargs: Any) -> Any:
        jaxpr, avals, consts = old_jaxprs.trace_to_jaxpr_dynamic(today, *args, **kwargs)
        return as_it_was(jaxpr), avals, consts

    def make_jaxpr(today: Callable, *args: Any, **kwargs: Any) -> Any:
        maker = today(*args, **kwargs)
        if not usage.is_outside_jax(sys._getframe(2)):  # `verify` and `port` need the real ones
            return maker

        @functools.wraps(maker)
        def old_maker(*args: Any, **kwargs: Any) -> Any:
            made = maker(*args, **kwargs)
            jaxpr, *shapes = made if isinstance(made, tuple) else [made]
            return (as_it_was(jaxpr), *shapes) if shapes else as_it_was(jaxpr)

        return old_maker

    def completing(primitive: Primitive, today: Callable) -> Callable:
        """For any caller, since JAX's helpers pass on what an old rule gives them."""
        return lambda *args, **params: today(*args, **as_today(primitive, params, args))

    def make_equation(today: Callable, eqn: Any, /, *args: Any, **kwargs: Any) -> None:
        today(eqn, *args, **kwargs)
        if type(eqn) is JaxprEqn and eqn.primitive in CHANGED_PARAMS:
            old_jaxprs.restate_params(eqn, reader)

    def bind_call(today: Callable, primitive: Primitive, *args: Any, **params: Any) -> Any:
        if "call_jaxpr" in params or "jaxpr" in params:
            return old_jaxprs.bind_equation(primitive, args, params)
        operands, params = old_jaxprs.call_arguments(args, params)
        return UNCHANGED if operands is args else today(primitive, *operands, **params)

    patcher.replace(make_jaxpr, "jax.make_jaxpr")
    patcher.wrap(trace_to_jaxpr, "jax.interpreters.partial_eval.trace_to_jaxpr_dynamic")
    patcher.replace(make_equation, (JaxprEqn, "__init__"))
    for primitive in CHANGED_PARAMS:
        patcher.decorate((primitive, "bind"), functools.partial(completing, primitive))
    for kind in old_jaxprs.primitive_classes()[1:]:
        patcher.wrap(bind_call, (kind, "bind"))


def bind_params_as_a_pair(patcher: Patcher) -> None:
    def get_bind_params(today: Callable, primitive: Primitive, params: dict) -> Any:
        found = today(primitive, params)
        return found if isinstance(found, tuple) else old_jaxprs.BindParams(found)

    for kind in old_jaxprs.primitive_classes():
        patcher.wrap(get_bind_params, (kind, "get_bind_params"))


def jit_is_called_pjit(patcher: Patcher) -> None:
    def name(primitive: Primitive) -> str:
        if not usage.is_outside_jax(sys._getframe(1)):
            return vars(primitive)["name"]
        patcher.record()
        return "pjit"

    kind = type(old_jaxprs.jit_p)
    members = {"name": property(name), "__repr__": name}
    old_jaxprs.jit_p.__class__ = type(kind.__name__, (kind,), members)
    patcher.on_undo(setattr, old_jaxprs.jit_p, "__class__", kind)


def two_classes_of_jaxpr(patcher: Patcher) -> None:
    def initialize(today: Callable, jaxpr: Any, /, *args: Any, **kwargs: Any) -> None:
        args, kwargs = open_jaxprs.jaxpr_arguments(*args, **kwargs)
        today(jaxpr, *args, **kwargs)
        if len(args) == 2 and not kwargs:
            open_jaxprs.closed(jaxpr)

    def replace(today: Callable, jaxpr: Any, /, **changes: Any) -> Any:
        if "constvars" not in changes:
            return UNCHANGED
        return today(jaxpr, **open_jaxprs.jaxpr_arguments(**changes)[1])

    def jaxpr_class(module: ModuleType) -> type:
        found = vars(module).get("Jaxpr") or module.__getattr__("Jaxpr")
        code = usage.caller().f_code
        if module.__name__ == Jaxpr.__module__ and "Jaxpr" not in code.co_names:
            return found  # as `pickle` expects to find it there
        return open_jaxprs.OpenJaxpr if patcher.applies_to(sys._getframe(1)) else found

    patcher.wrap(initialize, (Jaxpr, "__init__"))
    patcher.wrap(replace, (Jaxpr, "replace"))
    patcher.set(Jaxpr, "jaxpr", open_jaxprs.INNER_JAXPR)
    patcher.set(open_jaxprs, "sees_two_classes", usage.is_outside_jax)
    # A property comes before a module's own globals, which its functions go on using.
    with_two_classes = type("module", (ModuleType,), {"Jaxpr": property(jaxpr_class)})
    for module in open_jaxprs.MODULES:
        patcher.on_undo(setattr, module, "__class__", type(module))
        module.__class__ = with_two_classes
