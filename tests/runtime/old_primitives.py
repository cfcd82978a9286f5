"""Programs that define primitives or walk jaxprs, in the styles of old releases.

old_primitives.json holds what each gave on every release that could run it. To renew that, run
this file under JAX 0.2.12, 0.3.17, 0.4.13 and 0.4.30. It works on Python 3.9.
"""

import contextlib
import functools
import importlib
import json
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"

import jax
import jax.numpy as jnp
import numpy as np
from jax import core, lax
from jax.interpreters import ad, batching, xla
from jax.interpreters import partial_eval as pe

RECORDED = Path(__file__).with_suffix(".json")
PROGRAMS = {}
X = np.linspace(0.25, 2, 8, dtype="float32").reshape(4, 2)
module = importlib.import_module
#: The old release that is running this file, or that it is run as.
release = jax.__version__


def is_before(other):
    return [*map(int, release.split("."))] < [*map(int, other.split("."))]


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def wrapped(function):
    if is_before("0.4.24"):
        return core.lu.wrap_init(function)
    return module("jax.extend.linear_util").wrap_init(function)


def shaped(x):
    return core.raise_to_shaped(core.get_aval(x))


def primitive(impl, rule=None, kind=None):
    """It has the shape of its first operand."""
    made = (kind or core.Primitive)("old")
    made.def_impl(impl)
    if not kind:
        made.def_abstract_eval(lambda x, *_, **__: core.ShapedArray(x.shape, x.dtype))
    if is_before("0.4.29" if rule else "0.3.0"):
        xla.translations[made] = rule or xla.lower_fun(impl, multiple_results=False)
    else:
        mlir = module("jax.interpreters.mlir")
        mlir.register_lowering(made, mlir.lower_fun(impl, multiple_results=False))
    return made


def product():
    """`x * y`, with every rule written out, and compiled by building XLA operations."""

    def jvp(primals, tangents):
        (x, y), (dx, dy) = primals, tangents
        dx, dy = (ad.zeros_like_aval(t.aval) if type(t) is ad.Zero else t for t in (dx, dy))
        return made.bind(x, y), made.bind(dx, y) + made.bind(x, dy)

    def transpose(cotangent, x, y):
        if ad.is_undefined_primal(x):
            return made.bind(cotangent, y), None
        return None, made.bind(x, cotangent)

    def batch(args, dims):
        size = next(x.shape[at] for x, at in zip(args, dims) if at is not batching.not_mapped)
        return made.bind(*(batching.bdim_at_front(x, at, size) for x, at in zip(args, dims))), 0

    made = primitive(lambda x, y: x * y, lambda c, x, y: module("jax.lib").xla_client.ops.Mul(x, y))
    ad.primitive_jvps[made], ad.primitive_transposes[made] = jvp, transpose
    batching.primitive_batchers[made] = batch
    return made.bind


def transformed(function):
    total = lambda x: function(x).sum()
    return function(X), jax.jit(jax.vmap(jax.value_and_grad(total)))(X)


@program
def rules_written_out():
    times = product()
    return transformed(lambda x: times(jnp.sin(x), x))


@program
def rules_from_helpers():
    double, cube = primitive(lambda x: 2 * x), primitive(lambda x: x**3)
    jax.ad.deflinear(double, lambda cotangent: [double.bind(cotangent)])
    ad.defjvp(cube, lambda tangent, x: 3 * tangent * x**2)
    batching.defvectorized(double)
    batching.defbroadcasting(add := primitive(lambda x, y: x + y))
    ad.deflinear2(add, lambda cotangent, x, y: [cotangent, cotangent])
    batching.defvectorized(cube)
    return transformed(lambda x: add.bind(cube.bind(double.bind(x)), x))


@program
def batching_helpers():
    total = core.Primitive("total")
    total.def_impl(lambda x, axes: x.sum(axes))
    batching.defreducer(total, *[None] * (not is_before("0.4.13")))
    sine = primitive(jnp.sin)
    batching.primitive_batchers[sine] = lambda args, dims: (
        batching.broadcast(jnp.sin(args[0]).sum(dims[0]), 4, 1),
        1,
    )
    borrowed = primitive(jnp.abs)
    batching.primitive_batchers[borrowed] = batching.primitive_batchers[lax.abs_p]
    functions = [functools.partial(total.bind, axes=(0,)), sine.bind, borrowed.bind]
    return [jax.vmap(one)(1 - X) for one in functions]


@program
def subclass_without_effects():
    class Halve(core.Primitive):
        def abstract_eval(self, x):
            return core.ShapedArray(x.shape, x.dtype)

    return jax.jit(primitive(lambda x: x / 2, kind=Halve).bind)(X)


@program
def inherited_abstract_eval():
    class Mixin:
        def abstract_eval(self, x):
            return x

    class Mixed(Mixin, core.Primitive):
        pass

    class Column(Mixed):
        def abstract_eval(self, x):
            return core.ShapedArray((super().abstract_eval(x).size, 1), x.dtype)

    class Static(core.Primitive):
        abstract_eval = staticmethod(lambda x: x)

    kinds = {Mixed: jnp.sin, Column: lambda x: x.reshape(-1, 1), Static: jnp.cos}
    return [jax.jit(primitive(impl, kind=kind).bind)(X) for kind, impl in kinds.items()]


@program
def assigned_abstract_eval():
    made = primitive(jnp.negative)
    made.abstract_eval = lambda x: x
    return jax.jit(made.bind)(X)


@program
def abstract_eval_without_effects():
    made = primitive(jnp.negative)
    made.abstract_eval = lambda x: lax.neg_p.abstract_eval(x)
    return jax.jit(made.bind)(X), made.abstract_eval(shaped(X)).shape


@program
def unhashable_parameters():
    made = primitive(lambda x, weights: x * np.array(weights, "float32"))
    return jax.jit(lambda x: made.bind(x, weights=[1, 2]) + made.bind(x, weights=[3, 5]))(X)


@program
def parameter_without_weak_references():
    kind = type("Triple", (), {"__slots__": (), "__call__": lambda self, x: 3 * x})
    made = primitive(lambda x, function: function(x))
    return jax.jit(lambda x: made.bind(x, function=kind()))(X)


@program
def rule_that_expects_a_tangent():
    made = primitive(jnp.exp)
    ad.primitive_jvps[made] = lambda xs, ts: (made.bind(*xs), ts[0] * jnp.exp(xs[0]))
    return jax.grad(lambda x: (made.bind(lax.stop_gradient(x)) * made.bind(x)).sum())(X)


@program
def integer_tangents():
    scale = jax.custom_jvp(lambda x, n: (x * n, n + 1))
    scale.defjvp(lambda xs, ts: (scale(*xs), (ts[0] * xs[1] + ts[1], ts[1])))
    return jax.grad(lambda x: scale(x, jnp.array(3))[0].sum())(X)


@program
def integers_need_no_rule():
    counted = jax.custom_vjp(lambda x: (jnp.sin(x), jnp.array(3)))
    counted.defvjp(lambda x: (counted(x), x), lambda x, cotangents: (cotangents[0] * jnp.cos(x),))
    double = primitive(lambda n: 2 * n).bind
    return jax.grad(lambda x: counted(x)[0].sum() * double(counted(x)[1]))(X)


@program
def asking_for_a_derivative():
    scaled = lambda x: (x * (3.0 if isinstance(x, ad.JVPTracer) else 1.0)).sum()
    return scaled(X), jax.grad(scaled)(X), jax.jacfwd(scaled)(X)


def layered(x):
    inner = jax.jit(lambda x: jnp.tanh(x @ X.T))
    return lax.scan(lambda total, row: (total + jnp.exp(row).sum(), row), 0.0, inner(x))[0]


def interpret(jaxpr, consts, args, apply):
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*consts, *args]))
    read = lambda atom: atom.val if type(atom) is core.Literal else values[atom]
    for eqn in jaxpr.eqns:
        results = apply(eqn, jax.util.safe_map(read, eqn.invars))
        values.update(zip(eqn.outvars, results if eqn.primitive.multiple_results else [results]))
    return [read(atom) for atom in jaxpr.outvars]


@program
def interpreter_that_enters_calls():
    """It swaps tanh for sin, so a call that it passed over would show."""

    def apply(eqn, args):
        if is_before("0.3.0"):
            inner, params = core.extract_call_jaxpr(eqn.primitive, eqn.params)
        else:
            params = dict(eqn.params)
            inner = params.pop("call_jaxpr", None)
        if inner:
            body = wrapped(lambda *args: interpret(inner, (), args, apply))
            return eqn.primitive.bind(body, *args, **params)
        return (lax.sin_p if eqn.primitive is lax.tanh_p else eqn.primitive).bind(*args, **params)

    closed = jax.make_jaxpr(layered)(X)
    return jax.value_and_grad(lambda x: interpret(closed.jaxpr, closed.literals, [x], apply)[0])(X)


@program
def interpreter_with_bind_params():
    def apply(eqn, args):
        if eqn.primitive.name == "xla_call":
            return interpret(eqn.params["call_jaxpr"], (), args, apply)
        if eqn.primitive.name == "pjit":
            return interpret(eqn.params["jaxpr"].jaxpr, eqn.params["jaxpr"].consts, args, apply)
        functions, params = eqn.primitive.get_bind_params(eqn.params)
        if eqn.primitive is lax.tanh_p:
            return lax.sin_p.bind(*args)
        return eqn.primitive.bind(*functions, *args, **params)

    closed = jax.make_jaxpr(lambda x: layered(jax.nn.relu(x - 1)))(X)
    return jax.value_and_grad(lambda x: interpret(closed.jaxpr, closed.consts, [x], apply)[0])(X)


@program
def functions_of_a_custom_rule():
    (eqn,) = jax.make_jaxpr(jax.nn.relu)(X).jaxpr.eqns
    (function, _), params = eqn.primitive.get_bind_params(eqn.params)
    return function.call_wrapped(X - 1), len(params)


@program
def table_of_rules_without_parameters():
    inverses = {lax.exp_p: lambda y: jnp.log(y), lax.tanh_p: lambda y: jnp.arctanh(y)}
    y = X / 4 + 1.1
    for eqn in reversed(jax.make_jaxpr(lambda x: lax.exp(lax.tanh(x)))(X).jaxpr.eqns):
        y = inverses[eqn.primitive](y, **eqn.params)
    return y


@program
def parameters_of_scan():
    (scan,) = [eqn for eqn in jax.make_jaxpr(layered)(X).jaxpr.eqns if eqn.primitive is lax.scan_p]
    return [scan.params[key] for key in ("num_consts", "num_carry", "length")]


@program
def jaxpr_built_by_hand():
    new = core.gensym()
    weight, x, y, z = (new(shaped(X)) for _ in range(4))
    effects = [] if is_before("0.3.6") else [core.no_effects]
    eqns = [
        core.new_jaxpr_eqn([x], [y], lax.sin_p, {}, *effects),
        core.new_jaxpr_eqn([y, weight], [z], lax.mul_p, {}, *effects),
    ]
    jaxpr = core.Jaxpr(constvars=[weight], invars=[x], outvars=[z], eqns=eqns)
    closed = core.ClosedJaxpr(jaxpr=jaxpr, consts=[X + 1])
    return jax.jit(core.jaxpr_as_fun(closed))(X), core.eval_jaxpr(jaxpr, [X], X)


@program
def jaxpr_from_constructors():
    aval = core.ShapedArray((), np.dtype("float32"))
    x, y = (core.Var(*[count] * is_before("0.4.24"), "", aval) for count in range(2))
    three = core.Literal(np.float32(3), *[aval] * (not is_before("0.3.0")))
    (model,) = jax.make_jaxpr(lax.sub)(1.0, 2.0).jaxpr.eqns
    effects = [] if is_before("0.3.6") else [model.effects]
    context = [] if is_before("0.4.29") else [model.ctx]
    eqn = core.JaxprEqn([three, x], [y], lax.sub_p, {}, *effects, model.source_info, *context)
    return jax.jit(core.jaxpr_as_fun(core.ClosedJaxpr(core.Jaxpr([], [x], [y], [eqn]), [])))(5.0)


@program
def jaxpr_rebuilt():
    jaxpr, _, consts = pe.trace_to_jaxpr_dynamic(wrapped(lambda x: [jnp.cos(x) * X]), [shaped(X)])
    eqns = [
        eqn._replace(primitive=lax.sin_p) if eqn.primitive is lax.cos_p else eqn
        for eqn in jaxpr.eqns
    ]
    rebuilt = core.Jaxpr(jaxpr.constvars, jaxpr.invars, jaxpr.outvars, eqns)
    return core.jaxpr_as_fun(core.ClosedJaxpr(jaxpr=rebuilt, consts=consts))(X)


@program
def built_in_call():
    call = lambda x: core.call(wrapped(lambda y: [jnp.sin(y) * x]), x + 1, name="f")[0]
    return transformed(call) if not is_before("0.3.0") else call(X)


@program
def own_call_primitive():
    made = core.CallPrimitive("marked")
    made.def_impl(core.call_impl)
    ad.primitive_transposes[made] = functools.partial(ad.call_transpose, made)
    if is_before("0.3.0"):
        built_in = xla.call_translations.get(core.call_p)
        xla.call_translations[made] = lambda *args, name, **params: built_in(*args, **params)
    else:
        mlir = module("jax.interpreters.mlir")
        run = lambda *args, call_jaxpr, name: core.eval_jaxpr(call_jaxpr, (), *args)
        mlir.register_lowering(made, mlir.lower_fun(run, multiple_results=True))
    return transformed(lambda x: made.bind(wrapped(lambda y: [jnp.sin(y) * x]), x + 1, name="f")[0])


@program
def linearize():
    results, _, jaxpr, consts = ad.linearize(wrapped(lambda x: [jnp.sin(x) * x]), X)
    return results, core.eval_jaxpr(jaxpr, consts, X + 1)


@program
def jvp_and_vjp():
    function = lambda x: [jnp.sin(x) * x]
    results, pull_back = ad.vjp(wrapped(function), [X])
    return ad.jvp(wrapped(function)).call_wrapped([X], [X + 1]), results, pull_back(X + 1)


@program
def backward_pass():
    closed = jax.make_jaxpr(lambda x: x * X)(X)
    rest = closed.consts, [ad.UndefinedPrimal(shaped(X))], [X + 1]
    middle = [] if is_before("0.3.0") else [(), False]
    return ad.backward_pass(closed.jaxpr, *middle, *rest)


@program
def concrete_values():
    is_known = lambda x: isinstance(core.get_aval(x), core.ConcreteArray)
    return is_known(jnp.ones(2)), jax.jit(is_known)(1.0), core.get_aval(np.float32(3)).val


def body():
    times = product()
    return lambda x: lax.psum(jax.grad(lambda x: times(jnp.sin(x), x).sum())(x), "i") * times(x, x)


def mesh():
    return module("jax.experimental.maps" if is_before("0.4.0") else "jax.sharding").Mesh(
        np.array(jax.devices()[:2]), ("i",)
    )


def inside_and_outside(mapped):
    return mapped(X), jax.grad(lambda x: mapped(x).sum())(X)


@program
def in_pmap():
    return inside_and_outside(jax.pmap(body(), "i"))


@program
def in_soft_pmap():
    return jax.soft_pmap(body(), "i")(np.concatenate([X, X + 1, X + 2, X + 3]))


@program
def in_xmap():
    xmap = module("jax.experimental.maps").xmap
    with mesh():
        return xmap(body(), ["i", ...], ["i", ...], axis_resources={"i": "i"})(X)


@program
def in_pjit():
    pjit, times = module("jax.experimental.pjit"), product()
    rows = module("jax.experimental" if is_before("0.4.0") else "jax.sharding").PartitionSpec("i")
    with mesh():
        mapped = pjit.pjit(lambda x: times(x, jnp.sin(x)) * x.sum(), rows, rows)
        return inside_and_outside(mapped)


@program
def in_shard_map():
    rows = jax.sharding.PartitionSpec("i")
    shard_map = module("jax.experimental.shard_map").shard_map
    return inside_and_outside(jax.jit(shard_map(body(), mesh(), rows, rows, check_rep=False)))


@program
def asking_what_an_equation_is():
    scanned = lambda x: lax.scan(lambda total, row: (total + row, total), x[0], x)
    params = jax.make_jaxpr(scanned)(X).jaxpr.eqns[-1].params
    (call,) = jax.make_jaxpr(jax.jit(lax.sin))(X).jaxpr.eqns
    is_call = str(call.primitive) in ("pjit", "xla_call")
    return params.get("num_carry", 0), "num_carry" in params, "other" in params, is_call


def count_sines(jaxpr):
    """With a separate test for each class, and for a jaxpr of either."""
    total = 0
    for eqn in jaxpr.eqns:
        total += eqn.primitive is lax.sin_p
        for value in jax.tree_util.tree_leaves(list(eqn.params.values())):
            if isinstance(value, core.Jaxpr):
                total += count_sines(value)
            if isinstance(value, core.ClosedJaxpr):
                total += count_sines(value.jaxpr)
    return total


def nested(x):
    step = lambda total, row: (total + jax.checkpoint(lax.sin)(row), ())
    return jax.jit(lambda x: lax.scan(step, lax.sin(x[0]), x)[0] * X[0])(x)


@program
def open_and_closed_jaxprs():
    closed = jax.make_jaxpr(lambda x: nested(x) * X)(X)
    traced, _, _ = pe.trace_to_jaxpr_dynamic(wrapped(lambda x: [x * X]), [shaped(X)])
    inner = closed.jaxpr
    built = core.Jaxpr(inner.constvars, inner.invars, inner.outvars, inner.eqns)
    jaxprs = [closed, inner, traced, built, core.ClosedJaxpr(built, closed.consts)]
    kinds = [
        [isinstance(one, core.Jaxpr), type(one) is core.Jaxpr, hasattr(one, "jaxpr")]
        for one in jaxprs
    ]
    closed_kinds = [[isinstance(j, core.ClosedJaxpr), type(j) is core.ClosedJaxpr] for j in jaxprs]
    return kinds, closed_kinds, closed.jaxpr is inner, count_sines(inner)


@program
def walking_what_jax_has_rewritten():
    whole = pe.convert_constvars_jaxpr(jax.make_jaxpr(nested)(X).jaxpr)
    pruned, _ = pe.dce_jaxpr(whole, [True])
    return isinstance(pruned, core.Jaxpr), count_sines(pruned)


@program
def jaxprs_as_parameters():
    closed = jax.make_jaxpr(lax.sin)(X)
    given = [closed, closed.jaxpr, pe.convert_constvars_jaxpr(closed.jaxpr)]
    bind = primitive(lambda x, body: x).bind
    eqns = jax.make_jaxpr(lambda x: [bind(x, body=one) for one in given])(X).jaxpr.eqns
    return [isinstance(eqn.params["body"], core.Jaxpr) for eqn in eqns]


@program
def impl_gets_its_operands_as_given():
    less = primitive(lambda x: x - 10**8).bind
    operands = [np.array([1e8 + 1]), np.float64(1e8 + 2), np.array([2**40]), 1e8 + 3]
    is_plain = primitive(lambda x: type(x) in (np.ndarray, float)).bind
    pair = primitive(lambda x: (x, x))
    pair.multiple_results = True
    return [*map(less, operands)], is_plain(X), is_plain(1.0), type(pair.bind(X)) is list


@program
def custom_rules_in_a_jaxpr():
    tripled = jax.custom_vjp(lambda x: 2 * x)
    tripled.defvjp(lambda x: (2 * x, None), lambda _, cotangent: (3 * cotangent,))
    both = lambda x: tripled(jax.nn.relu(x - 1))
    relu, triple = jax.make_jaxpr(both)(X).jaxpr.eqns[-2:]
    found = [
        relu.primitive is jax.custom_derivatives.custom_jvp_call_jaxpr_p,
        triple.primitive is jax.custom_derivatives.custom_vjp_call_jaxpr_p,
        core.jaxpr_as_fun(triple.params["fun_jaxpr"])(X),
    ]
    scanned = lambda x: lax.scan(lambda _, value: ((), both(value)), (), x)[1]
    again = core.jaxpr_as_fun(jax.make_jaxpr(scanned)(X[0]))
    inner = lambda x: jax.value_and_grad(lambda x: again(x)[0].sum())(x)[1] + again(x)[0]
    in_a_map = jax.pmap(lambda x: lax.psum(inner(x), "i") * again(x)[0], "i")
    mapped = core.jaxpr_as_fun(jax.make_jaxpr(jax.pmap(both))(X))
    return found, inside_and_outside(in_a_map), mapped(X)


@program
def jaxpr_with_a_collective_in_a_call():
    total = jax.jit(lambda x: lax.psum(x, "i"))
    branch = lambda x: lax.cond(True, total, lax.sin, x)
    return jax.pmap(lambda x: core.jaxpr_as_fun(jax.make_jaxpr(branch)(x))(x), "i")(X)


@contextlib.contextmanager
def replacing(table, primitive):
    original = table[primitive]
    try:
        yield original
    finally:
        table[primitive] = original


@program
def replaced_jvp_rules():
    with replacing(ad.primitive_jvps, lax.sin_p):
        ad.defjvp(lax.sin_p, lambda tangent, x: 7 * tangent)
        of_sine = jax.grad(lax.sin)(1.0), jax.jacfwd(lax.sin)(1.0)
    with replacing(ad.primitive_jvps, lax.cond_p) as original:

        def doubled(primals, tangents, branches, linear):
            results, changes = original(primals, tangents, branches=branches, linear=linear)
            return results, [2 * change for change in changes]

        ad.primitive_jvps[lax.cond_p] = doubled
        of_cond = jax.grad(lambda x: lax.cond(x > 0, lax.exp, lax.cos, x))(1.0)
    return of_sine, of_cond, jax.grad(lax.sin)(1.0)


@program
def replaced_transpose_and_batching_rules():
    with replacing(ad.primitive_transposes, lax.dot_general_p) as original:
        twice = lambda cotangent, *args, **params: original(2 * cotangent, *args, **params)
        ad.primitive_transposes[lax.dot_general_p] = twice
        of_dot = jax.grad(lambda x: lax.dot(x, X.T).sum())(X)
    with replacing(batching.primitive_batchers, lax.top_k_p):
        least = lambda args, dims, k: (lax.top_k_p.bind(-args[0], k=k), [0, 0])
        batching.primitive_batchers[lax.top_k_p] = least
        return of_dot, jax.vmap(lambda x: lax.top_k(x, 1))(X)


@program
def replaced_lowering_rule():
    mlir = module("jax.interpreters.mlir")
    with replacing(mlir._lowerings, lax.cbrt_p):
        mlir.register_lowering(lax.cbrt_p, mlir.lower_fun(lambda x: x / 3, multiple_results=False))
        return jax.jit(lambda x: lax.cbrt(x))(X)


@program
def exact_class_of_a_tracer():
    scaled = lambda x: (x * (3.0 if type(x) is ad.JVPTracer else 1.0)).sum()
    stopped = lambda x: (jax.grad(lambda y: lax.stop_gradient(x * y) * y)(x) + x * x).sum()
    return jax.grad(scaled)(X), jax.jacfwd(scaled)(X), jax.hessian(stopped)(2.0)


@program
def custom_bind():
    made = primitive(lambda x: 2 * x)
    made.def_custom_bind(lambda x: core.Primitive.bind(made, x + 1))
    return made.bind(X), jax.jit(made.bind)(X)


@program
def bilinear_rules():
    made = primitive(lambda x, y, scale: x * y * scale)
    if is_before("0.4.3"):
        rules = lambda ct, y, scale: ct * y * scale, lambda ct, x, scale: 2 * ct * x
    else:
        rules = lambda ct, x, y, scale: ct * y * scale, lambda ct, x, y, scale: 2 * ct * x
    ad.defbilinear(made, *rules)
    return jax.grad(lambda x, y: made.bind(x, y, scale=3).sum(), (0, 1))(X, X + 1)


@program
def scan_with_its_old_parameters():
    def backwards(*, jaxpr, num_consts, num_carry, length, linear, reverse, unroll, **later):
        assert bool(later) != is_before("0.4.26")
        counts = {"num_consts": num_consts, "num_carry": num_carry, "length": length}
        return dict(counts, jaxpr=jaxpr, linear=linear, reverse=not reverse, unroll=unroll, **later)

    scanned = lambda x, w: lax.scan(lambda total, row: (total * w + row, total), w, x)
    inner = jax.make_jaxpr(scanned)(X, X[0]).jaxpr
    (eqn,) = inner.eqns
    params = backwards(**eqn.params)
    bound = lambda x: lax.scan_p.bind(x[0], x[1], x, **params)[1]
    # In a branch, JAX compiles the new equation without binding it.
    changed = (getattr(eqn, "replace", None) or eqn._replace)(params=params)
    branch = core.ClosedJaxpr(core.Jaxpr([], inner.invars, inner.outvars, [changed]), [])
    chosen = lax.cond_p.bind(np.int32(0), X, X[0], branches=(branch,) * 2, linear=(False,) * 2)
    return len(eqn.params), sorted(eqn.params) == sorted(params), chosen, jax.jacrev(bound)(X)[0, 0]


@program
def top_k_with_its_old_parameters():
    (eqn,) = jax.make_jaxpr(lambda x: lax.top_k(x, 1))(X).jaxpr.eqns
    return (lambda k: lax.top_k_p.bind(X, k=k + 1))(**eqn.params)


@program
def branching_in_a_call():
    call = lambda x: core.call_p.bind(wrapped(lambda y: [y * y if y > 0 else -y]), x, name="f")[0]
    return call(3.0), call(-2.0), jax.grad(call)(3.0)


@program
def borrowed_compilation_rules():
    made, call = primitive(jnp.cos), core.CallPrimitive("borrower")
    call.def_impl(core.call_impl)
    if is_before("0.3.0"):
        xla.translations[made] = xla.translations[lax.sin_p]
        borrowed = xla.call_translations[core.call_p]
        xla.call_translations[call] = borrowed
        return jax.jit(made.bind)(X), call.bind(wrapped(lambda y: [y * y]), X)
    mlir = module("jax.interpreters.mlir")
    mlir.register_lowering(call, mlir._lowerings[core.call_p])
    return jax.jit(lambda x: call.bind(wrapped(lambda y: [y * y]), x))(X)


@program
def standard_primitive():
    make = module("jax._src.lax.lax").standard_primitive
    made = make(lambda x: x.shape, lambda x: x.dtype, "doubled")
    if is_before("0.3.0"):
        xla.translations[made] = xla.lower_fun(lambda x: 2 * x, multiple_results=False)
    else:
        mlir = module("jax.interpreters.mlir")
        mlir.register_lowering(made, mlir.lower_fun(lambda x: 2 * x, multiple_results=False))
    return made.bind(X), jax.jit(made.bind)(X)


def numbers(name):
    leaves = jax.tree_util.tree_leaves(PROGRAMS[name]())
    return [float(f"{number:.7g}") for leaf in leaves for number in np.ravel(np.asarray(leaf))]


def record():
    recorded = json.loads(RECORDED.read_text()) if RECORDED.exists() else {}
    for name in sys.argv[1:] or PROGRAMS:
        try:
            recorded[f"{name} {jax.__version__}"] = numbers(name)
        except Exception as error:
            recorded.pop(f"{name} {jax.__version__}", None)
            print(f"{name} does not run on {jax.__version__}: {error!r:.150}", file=sys.stderr)
    kept = (key for key in sorted(recorded) if key.split()[0] in PROGRAMS)
    lines = [f"{json.dumps(key)}: {json.dumps(recorded[key])}" for key in kept]
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record()
