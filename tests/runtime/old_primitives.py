"""Programs that define primitives or walk jaxprs, in the styles of old releases.

old_primitives.json holds what each gave on every release that could run it. To renew that, run
this file under JAX 0.2.12, 0.3.17, 0.4.13 and 0.4.30. It works on Python 3.9.
"""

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
