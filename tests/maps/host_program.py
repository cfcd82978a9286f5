"""One of the two processes of test_programs.py, with two devices."""

import collections
import re
import sys

import jax
import numpy as np
from jax import lax
from jax.experimental import multihost_utils
from jax.sharding import NamedSharding

import compat
from compat import GlobalDeviceArray, Mesh, pjit, pmap, soft_pmap, thread_resources, xmap
from compat import PartitionSpec as P

process = int(sys.argv[2])
jax.config.update("jax_cpu_collectives_implementation", "gloo")
jax.distributed.initialize(sys.argv[1], num_processes=2, process_id=process)

equal = np.testing.assert_array_equal
mesh = Mesh(np.array(jax.devices()).reshape(2, 2), ("hosts", "local"))
BOTH = ("hosts", "local")
whole = np.arange(24, dtype=np.float32).reshape(8, 3)
own = slice(4 * process, 4 * process + 4)
spanning = jax.make_array_from_callback(
    whole.shape, NamedSharding(mesh, P(BOTH)), whole.__getitem__
)
weights = np.arange(8 * 16384, dtype=np.float32).reshape(8, -1)


def body(x):
    return x + lax.axis_index("i"), lax.psum(x, "i"), lax.psum(1, "i")


mapped = xmap(body, ["i", ...], (["i", ...], {}, {}), {"i": BOTH}, axis_sizes={"i": 8})
jitted = pjit(
    lambda x: (x + np.arange(8)[:, None], x.sum(0), len(x)), P(BOTH), (P(BOTH), None, None)
)
shifted = whole + np.arange(8)[:, None]


def buffers(x):
    return [shard.data.unsafe_buffer_pointer() for shard in x.addressable_shards]


def check(x, is_local):
    for function in (mapped, jitted, mapped.lower(x).compile()):
        rows, total, size = function(x)
        assert (rows.shape, rows.is_fully_addressable) == ((4 if is_local else 8, 3), is_local)
        equal(np.concatenate([shard.data for shard in rows.addressable_shards]), shifted[own])
        equal(total.addressable_data(0), whole.sum(0))
        equal(size.addressable_data(0), 8)


with mesh:
    assert dict(thread_resources.env.local_shape) == {"hosts": 1, "local": 2}
    assert mesh.local_mesh.devices.tolist() == [jax.local_devices()]

    # With nothing installed, the inputs decide.
    check(whole[own], is_local=True)
    check(jax.device_put(whole[own], jax.local_devices()[1]), is_local=True)
    check(spanning, is_local=False)
    equal(pjit(lambda x: x, P(BOTH), None)(whole[own]), whole)
    equal(pjit(lambda x: x, P(None, None), P("hosts"))(whole), whole[own])
    equal(pjit(lambda: weights, None, P("hosts"))(), weights[own])
    equal(soft_pmap(lambda x: lax.psum(x, "i"), "i")(whole[own])[0], whole[own].sum(0))

    step = pjit(lambda x: x + 1, P(BOTH), P(BOTH), donate_argnums=0)
    state = step(whole[own])
    before, old = buffers(state), state
    state = step(state)
    assert buffers(state) == before
    assert old.is_deleted()
    equal(state, whole[own] + 2)

    keys = xmap(lambda key: key, ["i"], ["i"], {"i": BOTH})(jax.random.split(jax.random.key(0), 2))
    equal(jax.random.key_data(keys), jax.random.key_data(jax.random.split(jax.random.key(0), 2)))

    with compat.install(version="0.3.25"):
        check(whole[own], is_local=True)
        check(GlobalDeviceArray.from_array(spanning), is_local=True)
    with compat.install(version="0.4.13"):
        check(whole, is_local=False)
        check(jax.numpy.asarray(whole), is_local=False)
        check(spanning, is_local=False)
        equal(pjit(lambda x: x.sum(), P("local"), None)(spanning).addressable_data(0), whole.sum())

# pmap takes and gives this process's rows, whatever the version.
rows, mine = whole[:4], slice(2 * process, 2 * process + 2)
on_rows = pmap(lambda x, w: (*body(x), lax.all_gather(x, "i") * w), "i", in_axes=(0, None))
for function in (on_rows, on_rows, on_rows.lower(rows[mine], 2.0).compile()):
    moved, total, size, gathered = function(rows[mine], 2.0)
    assert moved.is_fully_addressable
    equal(moved, shifted[mine])
    equal(total, [rows.sum(0)] * 2)
    equal(size, [4, 4])
    equal(gathered, [2 * rows] * 2)
equal(on_rows(moved, 2.0)[1], [shifted[:4].sum(0)] * 2)
equal(pmap(lambda x, w: x * w, in_axes=(0, None))(rows[mine], process), rows[mine] * process)
equal(pmap(body, "i", axis_size=2)(rows[process : process + 1])[1], [rows[:2].sum(0)])
equal(pmap(body, "i", devices=jax.local_devices())(rows[mine])[1], [rows[mine].sum(0)] * 2)
equal(pmap(body, "i", devices=jax.devices())(rows[mine])[0], shifted[mine])
nested = pmap(pmap(lambda x: (lax.psum(x, "i"), lax.psum(x, "j")), "j"), "i")(rows[None, mine])
equal(nested[0], [rows[:2] + rows[2:]])
equal(nested[1], [[rows[mine].sum(0)] * 2])
squares = pmap(lambda x: lax.psum(x * x, "i"), "i")
equal(jax.grad(lambda x: squares(x).sum())(rows[mine]), 8 * rows[mine])
equal(jax.jvp(squares, [rows[mine]], [rows[mine]])[1], [2 * (rows**2).sum(0)] * 2)
equal(jax.vmap(squares, 1, 1)(rows[mine]), [(rows**2).sum(0)] * 2)
with compat.install(version="0.3.25"):
    equal(jax.pmap(body, "i")(rows[mine])[1][0], rows.sum(0))
with np.testing.assert_raises_regex(NotImplementedError, "spans several processes"):
    jax.jit(squares)(rows[mine])

# A port converts at its edges.
Pair = collections.namedtuple("Pair", "rows scale")
I, spread, across = ["i", ...], {"i": BOTH}, {"i": BOTH[::-1]}
index = lambda _: lax.axis_index("i")
centre = lambda x: x - lax.pmean(x, "i")
scale = lambda pair: pair.rows * pair.scale
with mesh:
    for make, fun, args, expected in [
        (lambda f: xmap(f, I, I, spread), centre, [whole[own]], whole[own] - whole.mean(0)),
        (lambda f: xmap(f, I, I, spread), centre, [rows[mine]], rows[mine] - rows.mean(0)),
        (lambda f: xmap(f, I, I, across), index, [rows[mine]], [process, 2 + process]),
        (lambda f: xmap(f, I, I, {"i": "local"}), centre, [rows], rows - rows.mean(0)),
        (lambda f: xmap(f, (Pair(I, {}),), I, spread), scale, [Pair(rows, 2)], 2 * rows),
        (lambda f: pjit(f, P(BOTH), None), lambda x: x, [whole[own]], whole),
        (lambda f: pjit(f, None, P("hosts")), lambda x: x, [whole], whole[own]),
        (lambda f: pjit(f, P(BOTH), P(BOTH), 1), lambda x, n: x * n, [rows, 3], 3 * rows),
        (lambda f: pmap(f, "i"), centre, [rows[mine]], rows[mine] - rows.mean(0)),
        (
            lambda f: pmap(f, in_axes=(0, None)),
            lambda x, w: x * w,
            [rows[mine], process],
            rows[mine] * process,
        ),
    ]:
        namespace, source = {}, make(fun).port(*args)
        exec(source, namespace)
        result = namespace[re.search(r"^def (\w+)", source, re.M)[1]](fun)(*args)
        assert result.is_fully_addressable, source
        equal(result, expected, source)

# Each process would find other timings by itself.
with mesh:
    timed = xmap(
        jax.numpy.sin, ["i", ...], ["i", ...], {"i": mesh.axis_names}, chunk_size="measure"
    )
    many = np.ones((64, 3), np.float32)
    np.testing.assert_allclose(timed(many).addressable_data(0), np.sin(1), rtol=1e-6)
    seconds = np.float32([timing.seconds for timing in timed.explain(many).plan.timings])
assert len(seconds) > 1
equal(*multihost_utils.process_allgather(seconds))
print("all held")
