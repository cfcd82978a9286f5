"""Expressions in the old style, each under the row of the table of moves that it needs.

old_idioms.json holds what each gave under the first of JAX 0.2.12, 0.3.17 and 0.4.30 that could
run it. To renew that, delete it and run this file under those releases, in that order.
"""

import importlib
import json
import os
from pathlib import Path

RECORDED = Path(__file__).with_suffix(".json")

SET_UP = """
import jax, jax.numpy as jnp, numpy as np
from jax import lax
x = jnp.array([3.0, -1.5, 2.0, 0.5])
m = jnp.array([[4.0, 1.0], [1.0, 3.0]])
mask = jnp.array([1, 0, 2, 1])
key = jax.random.PRNGKey(7)
row, rows = [1.0, 4.0, 2.0], [[1.0, 2.0], [5.0, 3.0]]
pxla = module("jax.interpreters.pxla")
aval = jax.core.ShapedArray((4, 8), np.dtype("float32"))
grid = np.array(jax.devices()[:8]).reshape(2, 4)
def bounds(indices, shape):
    return [[np.arange(n)[i] for n, i in zip(shape, index)] for index in indices]
def layout(mapping):
    return pxla.mesh_sharding_specs({"a": 2, "b": 4}, ("a", "b"))(aval, mapping)
def parsed(*entries):
    pjit = module("jax.experimental.pjit")
    return pjit.ParsedPartitionSpec.from_user_input(pjit.PartitionSpec(*entries), "spec")
def assembled(spec):
    indices = pxla.spec_to_indices(aval.shape, spec)
    whole = np.arange(32, dtype="float32").reshape(4, 8)
    buffers = [jax.device_put(whole[i], device) for i, device in zip(indices, grid.flat)]
    array = pxla.make_sharded_device_array(aval, spec, buffers, indices)
    return array, array.device_buffers
def split_by_pjit():
    pjit = module("jax.experimental.pjit")
    spec = pjit.PartitionSpec(None, ("b", "a"))
    with module("jax.experimental.maps").Mesh(grid, ("a", "b")):
        return pjit.pjit(abs, spec, spec)(np.ones((4, 8)))
def tapped(transform, argument):
    callback, seen = module("jax.experimental.host_callback"), []
    tap = lambda value, transforms: seen.append((value, len(transforms)))
    result = transform(lambda v: 2 * callback.id_tap(tap, v))(argument)
    callback.barrier_wait()
    return result, seen
def printed(value, **labels):
    callback, stream = module("jax.experimental.host_callback"), module("io").StringIO()
    callback.id_print(value, output_stream=stream, **labels)
    callback.barrier_wait()
    return stream.getvalue()
def state_types(optimizer, gradient=x):
    states = [optimizer.init(x), optimizer.update(gradient, optimizer.init(x), x)[1]]
    return [(type(state).__name__, len(state)) for state in states]
def restarted(optax):
    chain = optax.chain(optax.scale_by_schedule(lambda step: step + 2.0), optax.adam(0.1))
    fresh = chain.init(x)
    _, state = jax.jit(chain.update)(x**2, fresh)
    state[0], state[1][1] = fresh[0], fresh[1][1]
    return chain.update(x, state)[0]
def inside(context, function):
    with context:
        return function()
"""


def each(old, expression, names):
    return {old.replace("@", name): expression.replace("@", name) for name in names.split()}


# A key may carry a second word, to tell apart several idioms for one row.
IDIOMS = {
    "jax.tree_map": "jax.tree_map(lambda a: a + 1, {'a': 1, 'b': None, 'c': (2, 3)})",
    "jax.tree_map #None": "jax.tree_map(max, [1, None, (None, 4)], [2, 5, ({'k': 1}, 3)])",
    "jax.tree_map #is_leaf": (
        "jax.tree_map(lambda a, b: b, [None, 1], [2, 3], is_leaf=lambda v: v is None)"
    ),
    "jax.tree_multimap": "jax.tree_multimap(lambda a, b, c: a * b - c, [1, 2], [3, 4], [5, 6])",
    "jax.tree_util.tree_map(None against a leaf)": (
        "jax.tree_util.tree_map(max, [1, None], [2, 5])"
    ),
    "jax.tree_util.build_tree": (
        "jax.tree_util.build_tree(jax.tree_structure({'a': 0, 'b': (0, 0)}), [[9], [2, 3]])"
    ),
    **each(
        "jax.ops.index_@",
        "jax.ops.index_@(np.arange(4), jax.ops.index[1::2], 2.5)",
        "update add mul min max",
    ),
    "jax.ops.index_add #repeats": "jax.ops.index_add(x, np.array([0, 0, 9]), 1)",
    "jax.numpy.DeviceArray": (
        "[isinstance(v, jnp.DeviceArray) for v in (x, np.ones(1), 1.0)],"
        "jax.jit(lambda v: isinstance(v, jnp.DeviceArray))(x)"
    ),
    "jax.Array.device_buffer": "np.asarray(x.device_buffer)",
    "jax.Array.device_buffers": "[np.ravel(b) for b in jax.pmap(jnp.negative)(m).device_buffers]",
    "jax.Array.to_py": "isinstance(x.to_py(), np.ndarray), x.to_py()",
    "jax.Array.block_host_until_ready": "x.block_host_until_ready() is not NotImplemented",
    "jax.Array.copy_to_device": "x.copy_to_device(jax.devices()[3]).device().id",
    "jax.Array.broadcast": "x.broadcast((2,))",
    "jax.Array.broadcast_in_dim": "x.broadcast_in_dim((4, 2), (0,))",
    "jax.Array.split": "x.split(2), jax.jit(lambda v: v.split([1]))(x)",
    "jax.Array.tile": "x.tile(2)",
    "jax.Array.__float__": "float(x[:1]), float(x[1])",
    "jax.Array.__int__": "int(m[:1, :1])",
    "jax.Device.__call__": "jax.device_put(x, jax.devices()[2]).device().id",
    "jax.core.ShapedArray.named_shape": "aval.named_shape",
    "jax.ShapeDtypeStruct.named_shape": "jax.eval_shape(jnp.sin, x).named_shape",
    "jax.sharding.PartitionSpec.__eq__": (
        "[module('jax.experimental').PartitionSpec('a', None) == t for t in [('a', None), ('a',)]]"
    ),
    **each(
        "jax.numpy.@",
        "jnp.@(m - 1.5)",
        "alltrue sometrue product cumproduct row_stack trapz round_ fix msort",
    ),
    **each("jax.numpy.@", "str(jnp.@)", "NINF NZERO PZERO"),
    "jax.numpy.in1d": "jnp.in1d(m, x, invert=True)",
    "jax.numpy.issubsctype": "jnp.issubsctype(x, jnp.floating), jnp.issubsctype(int, jnp.floating)",
    **each("jax.scipy.linalg.@", "jax.scipy.linalg.@(m, 0)", "tril triu"),
    "jax.nn.normalize": "jax.nn.normalize(x)",
    "jax._src.core.NamedShape": "module('jax._src.core').NamedShape(2, 3, i=4).total",
    "jax._src.core.as_named_shape": "module('jax._src.core').as_named_shape((5, 2)).total",
    "jax._src.core.raise_to_shaped": (
        "[(a.shape, a.weak_type) for weak in (None, True)"
        " for a in [module('jax._src.core').raise_to_shaped(aval, weak)]]"
    ),
    "jax._src.sharding_impls.PositionalSharding": (
        "[shard.data for shard in jax.device_put(x, module('jax._src.sharding_impls')"
        ".PositionalSharding(grid).replicate(1, keepdims=False)).addressable_shards]"
    ),
    "jax.lax.tie_in": "lax.tie_in(m, x)",
    "jax.lax.prod": "lax.prod((2, 3))",
    "jax.lax.zeros_like_array": "lax.zeros_like_array(mask)",
    "jax.random.shuffle": "jax.random.shuffle(key, jnp.arange(12).reshape(4, 3), 1)",
    "jax.random.threefry2x32_key": "jax.random.threefry2x32_key(5)",
    "jax.random.threefry_2x32": "jax.random.threefry_2x32(key, jnp.arange(3, dtype='uint32'))",
    "jax.xla_computation": "'sine' in jax.xla_computation(jnp.sin)(x).as_hlo_text()",
    "jax.experimental.enable_x64": (
        "inside(jax.experimental.enable_x64(), lambda: jnp.arange(2).dtype.name)"
    ),
    "jax.experimental.host_callback.call": (
        "jax.jit(lambda v: module('jax.experimental.host_callback').call("
        "lambda a: {'sum': a.sum()}, v, result_shape={'sum': v[0]}))(x)"
    ),
    "jax.experimental.host_callback.id_tap": "tapped(jax.jit, x)",
    "jax.experimental.host_callback.id_tap #vmap": "tapped(jax.vmap, x)",
    "jax.experimental.host_callback.id_tap #grad": "tapped(jax.grad, 3.0)",
    "jax.experimental.host_callback.id_print": "printed((x, {'a': 1}), what='pair')",
    "jax.lib.xla_bridge.get_backend": "jax.lib.xla_bridge.get_backend().platform",
    "jax.lib.xla_bridge.device_count": "jax.lib.xla_bridge.device_count()",
    "jax.linear_util": (
        "module('jax.linear_util').WrappedFun.__name__, callable(jax.linear_util.wrap_init)"
    ),
    "jax.util.safe_zip": "list(jax.util.safe_zip([1, 2], [3, 4]))",
    "jax.core.axis_frame": "jax.pmap(lambda v: v * jax.core.axis_frame('i').size, 'i')(x)",
    "jax.core.get_aval": "jax.core.raise_to_shaped(jax.core.get_aval(m)).shape",
    "jax.interpreters.xla.abstractify": "jax.xla.abstractify(np.ones(2)).dtype.name",
    "jax.interpreters.xla.canonicalize_dtype": "jax.xla.canonicalize_dtype(np.ones(2)).dtype.name",
    "jax.experimental.optimizers": (
        "module('jax.experimental.optimizers').exponential_decay(1.0, 2, 0.5)(3)"
    ),
    "jax.interpreters.pxla.mesh_sharding_specs": (
        "[bounds(pxla.spec_to_indices((4, 8), layout(mapping)), (4, 8)) for mapping in"
        " ({}, {'b': 0}, {'b': 1, 'a': 1}, {'a': 1, 'b': 0})]"
    ),
    "jax.interpreters.pxla.ShardingSpec": (
        "bounds(pxla.spec_to_indices((2, 6), pxla.ShardingSpec("
        "[pxla.Unstacked(2), pxla.Chunked([3])],"
        "[pxla.ShardedAxis(1), pxla.Replicated(2), pxla.ShardedAxis(0)])), (2, 6))"
    ),
    "jax.interpreters.pxla.make_sharded_device_array": (
        "assembled(layout({'b': 1, 'a': 1})), assembled(layout({'b': 0}))"
    ),
    "jax.experimental.pjit.get_array_mapping": (
        "list(module('jax.experimental.pjit').get_array_mapping(parsed(None, ('b', 'a'))).items())"
    ),
    "jax.jit(fun=)": "jax.jit(fun=jnp.sin)(x)",
    "jax.jit(options by position)": "jax.jit(lambda n, v: v[:n], (0,))(2, x)",
    "jax.jit(options by position) #shardings": "jax.jit(lambda n, v: v[:n], None, None, 0)(2, x)",
    "jax.Array.sharding_spec": "[hasattr(v, 'sharding_spec') for v in (x, jax.pmap(abs)(x))]",
    "jax.Array.indices": "bounds(split_by_pjit().indices, (4, 8))",
    "jax.pmap(global_arg_shapes=)": "jax.pmap(jnp.sin, global_arg_shapes=None)(x)",
    **each(
        "jax.@(concrete=)",
        "jax.grad(jax.@(lambda v: v * v if v > 0 else -v, concrete=True))(3.0),"
        "jax.grad(jax.@(lambda v, on: v * 2 if on else v, concrete=True))(1.0, True)",
        "checkpoint remat",
    ),
    **each(
        "jax.@(options by position)", "jax.grad(jax.@(jnp.sin, False))(1.0)", "checkpoint remat"
    ),
    "jax.lax.cond(linear=)": "lax.cond(True, jnp.sin, jnp.cos, 1.0, linear=(False,))",
    "jax.scipy.special.betaln(by keyword)": "module('jax.scipy.special').betaln(2.0, y=3.0)",
    "jax.xla_computation #axis_env": (
        "'all-reduce' in jax.xla_computation("
        "lambda v, n: lax.psum(v, 'i') * n, 1, [('i', 16)])(x, 2).as_hlo_text()"
    ),
    "jax.xla_computation #tuple_args": (
        "[len(jax.xla_computation(jnp.add, tuple_args=t)(x, x).program_shape().parameter_shapes())"
        " for t in (False, True)]"
    ),
    "jax.core.UnshapedArray": (
        "jax.core.UnshapedArray(x.dtype).dtype.name, isinstance(aval, jax.core.UnshapedArray)"
    ),
    "jax.pure_callback(vectorized=)": (
        "jax.vmap(lambda v: jax.pure_callback(lambda a: a * a.size, v, v, vectorized=True))(x)"
    ),
    "jax.pure_callback(no vmap_method)": (
        "jax.vmap(lambda v: jax.pure_callback(lambda a: a * a.size, v, v))(x)"
    ),
    "jax.experimental.shard_map.shard_map(auto=)": (
        "jax.jit(module('jax.experimental.shard_map').shard_map(lambda v: lax.psum(v, 'a'),"
        "jax.sharding.Mesh(grid, ('a', 'b')), jax.sharding.PartitionSpec('a'),"
        "jax.sharding.PartitionSpec(), check_rep=False, auto=frozenset('b')))(x)"
    ),
    **each(
        "jax.@(named_shape=)",
        "jax.@((2,), np.dtype('int32'), named_shape={}).shape",
        "ShapeDtypeStruct core.ShapedArray",
    ),
    "jax.numpy.clip(a_min=)": "jnp.clip(x, a_min=1)",
    "jax.numpy.clip(a_max=)": "jnp.clip(x, 0, a_max=1)",
    "jax.numpy.clip(by keyword)": "jnp.clip(a=x, a_min=0, a_max=1)",
    "jax.numpy.where(by keyword)": "jnp.where(x > 1, y=0, x=x)",
    "jax.numpy.reshape(newshape=)": "jnp.reshape(x, newshape=(2, 2))",
    "jax.numpy.broadcast_to(arr=)": "jnp.broadcast_to(arr=x, shape=(2, 4))",
    **each(
        "jax.numpy.@(interpolation=)",
        "jnp.@(x, 0.4, interpolation='higher')",
        "quantile nanquantile percentile nanpercentile",
    ),
    **each("jax.numpy.@(kind=)", "jnp.@(mask, kind='quicksort')", "sort argsort"),
    **each(
        "jax.nn.@(initial=)", "jax.nn.@(x, where=x > 0, initial=0.0)[2:]", "softmax log_softmax"
    ),
    "jax.scipy.linalg.solve(sym_pos=)": "jax.scipy.linalg.solve(m, x[:2], sym_pos=True)",
    "jax.numpy.array(by position)": "jnp.array(row, 'int32', True, 'K', 2)",
    "jax.lax.dot(by position)": "lax.dot(m, m, lax.Precision.HIGHEST)",
    "jax.lax.linalg.cholesky(by position)": "lax.linalg.cholesky(m, False)",
    "jax.lax.linalg.eigh(by position)": "lax.linalg.eigh(jnp.array(rows), False, False)[1]",
    "jax.lax.linalg.qr(by position)": "abs(lax.linalg.qr(x.reshape(4, 1), False)[0])",
    "jax.lax.linalg.svd(by position)": "lax.linalg.svd(m, False, False)",
    "jax.lax.linalg.triangular_solve(by position)": (
        "lax.linalg.triangular_solve(m, m, True, True)"
    ),
    **each("jax.numpy.@(mask of numbers)", "jnp.@(x, where=mask % 2)", "sum prod mean var std"),
    **each("jax.numpy.@(mask of numbers)", "jnp.@(x, where=mask % 2, initial=1)", "max min"),
    **each("jax.numpy.@(mask of numbers)", "jnp.@(x, where=mask % 2)", "all any nansum nanmean"),
    "jax.numpy.vstack(nested lists) #generator": "jnp.vstack(v for v in (x, x))",
    **each(
        "jax.numpy.@(lists)",
        "jax.tree_util.tree_map(abs, jnp.@([[4.0, 1.0], [1.0, 3.0]]))",
        "linalg.cholesky linalg.det linalg.eigh linalg.eigvalsh linalg.matrix_rank linalg.qr "
        "linalg.slogdet linalg.svd fft.fftshift fft.ifftshift copy",
    ),
    **each("jax.numpy.@(lists)", "jnp.@(row)", "ediff1d vander polyder polyint"),
    **each("jax.numpy.@(lists)", "jnp.@(row, [1.0, 0.5])", "polyadd polysub"),
    "jax.numpy.polyval(lists)": "jnp.polyval(row, x)",
    "jax.numpy.ix_(lists)": "m[jnp.ix_([1, 0], [1])]",
    "jax.numpy.unravel_index(lists)": "jnp.unravel_index([1, 5], (2, 3))",
    "jax.numpy.linalg.solve(lists)": "jnp.linalg.solve(rows, [1.0, 2.0])",
    **each("jax.numpy.@(nested lists)", "jnp.@(rows)", "hstack vstack dstack column_stack"),
    **each(
        "jax.numpy.@(lists)",
        "jnp.@(row)",
        "atleast_1d atleast_2d atleast_3d linalg.norm unique average nonzero argwhere",
    ),
    **each(
        "jax.numpy.@(lists)",
        "jnp.@([0, 1, 1], [0, 0, 1])",
        "meshgrid broadcast_arrays take allclose isclose searchsorted digitize",
    ),
    "jax.numpy.percentile(lists)": "jnp.percentile(x, [25, 50])",
    "jax.numpy.broadcast_to(lists)": "jnp.broadcast_to(row, (2, 3))",
    "jax.numpy.roll(lists)": "jnp.roll(row, 1)",
    **each(
        "optax.@(state as a list)",
        "state_types(module('optax').@(0.1))",
        "adabelief adagrad adam adamw fromage lamb lars noisy_sgd radam rmsprop sgd sm3 yogi",
    ),
    "optax.adafactor(state as a list)": (
        "state_types(module('optax').adafactor(0.1, multiply_by_parameter_scale=False))"
    ),
    "optax.dpsgd(state as a list)": "state_types(module('optax').dpsgd(0.1, 1, 0, 7), x[None])",
    "optax.chain(state as a list)": "restarted(module('optax'))",
    **each("numpy.@", "np.@(np.array(rows) - 2)", "msort trapz product cumproduct asfarray"),
    "numpy.reshape(newshape=)": "np.reshape(rows, newshape=4)",
    "numpy.in1d": "np.in1d(rows, row)",
    "numpy.asscalar": "np.asscalar(np.ones((1, 1)))",
    "numpy.issctype": "[np.issctype(t) for t in (int, np.float32, np.dtype(int), list, 1, object)]",
    "numpy.float": "np.zeros(1, np.float).dtype.name",
}


def evaluate(expression):
    """The value of the expression, as JSON would hold it."""
    namespace = {"module": importlib.import_module}
    exec(SET_UP, namespace)
    value = eval(expression, namespace)
    return json.loads(
        json.dumps(value, default=lambda array: namespace["np"].asarray(array).tolist())
    )


def record():
    os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
    import jax

    recorded = json.loads(RECORDED.read_text()) if RECORDED.exists() else {}
    for name, expression in IDIOMS.items():
        try:
            recorded.setdefault(name, {"release": jax.__version__, "value": evaluate(expression)})
        except Exception:  # not an idiom of this release
            continue
    lines = [
        f"{json.dumps(name)}: {json.dumps(recorded[name])}" for name in IDIOMS if name in recorded
    ]
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record()
