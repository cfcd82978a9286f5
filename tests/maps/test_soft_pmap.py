import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback
from maps.support import assert_close, make_mesh, rand

from compat import PartitionSpec as P
from compat import pjit, soft_pmap

ROWS = [1, 5, 8, 13, 16]


@pytest.mark.parametrize("rows", ROWS)
def test_collectives_span_exactly_the_real_rows(rows):
    def body(x):
        reductions = [reduce(x, "i") for reduce in (lax.psum, lax.pmean, lax.pmax, lax.pmin)]
        return reductions, lax.axis_index("i"), lax.psum(1, "i"), lax.psum(x < 0, "i")

    x = -1 - np.abs(rand(rows, 2))
    assert_close(soft_pmap(body, "i")(x), jax.vmap(body, axis_name="i")(x))


@pytest.mark.parametrize("rows", [0, 5, 16])
def test_in_axes_is_a_prefix_and_keywords_are_mapped(rows):
    def body(pair, whole, *, scale):
        assert whole.shape == (3, 2)
        return {"out": (pair["a"] + pair["b"]) @ whole * scale, "constant": 7}

    pair, whole, scale = {"a": rand(3, rows), "b": rand(3)}, rand(3, 2), rand(rows)
    got = soft_pmap(body, in_axes=[{"a": -1, "b": None}, None])(pair, whole, scale=scale)
    want = (pair["a"].T + pair["b"]) @ whole * scale[:, None]
    assert_close(got, {"out": want, "constant": np.full(rows, 7)})


def test_an_unmapped_argument_is_no_constant():
    mapped = soft_pmap(jnp.add, in_axes=(0, None))
    for shift in (1.0, 2.0):
        assert_close(mapped(np.zeros(5), shift), np.full(5, shift))


def test_rows_go_to_the_devices_in_contiguous_blocks_whatever_the_mesh():
    with make_mesh(x=2):
        result = soft_pmap(lambda x: x)(np.arange(16))
    held = {shard.device.id: shard.data.tolist() for shard in result.addressable_shards}
    assert held == {device: [2 * device, 2 * device + 1] for device in range(8)}


@pytest.mark.parametrize("rows", [5, 16])
def test_under_transforms(rows):
    body = lambda x: x * lax.psum(x, "i")
    x = rand(3, rows)
    results = []
    for mapped in (soft_pmap(body, "i"), jax.vmap(body, axis_name="i")):
        scanned = lax.scan(lambda c, v, f=mapped: (f(c) / 9 + v, None), x[0], x)[0]
        gradient = jax.grad(lambda v, f=mapped: f(v).sum())(x[0])
        results.append((jax.jit(mapped)(x[0]), jax.vmap(mapped)(x), scanned, gradient))
    assert_close(*results)


def test_nested():
    body = lambda x: x / lax.psum(x * x, ("i", "j")) + lax.all_gather(x, "i")[0]
    x = rand(5, 3)
    want = jax.vmap(jax.vmap(body, axis_name="j"), axis_name="i")(x)
    assert_close(soft_pmap(soft_pmap(body, "j"), "i")(x), want)
    assert_close(soft_pmap(soft_pmap(jnp.sin))(x), np.sin(x))


def test_inside_pjit_on_part_of_the_devices():
    x = rand(6)
    with make_mesh(x=2, y=2):
        got = pjit(soft_pmap(lambda v: v - lax.pmean(v, "i"), "i"), P("x"), P("y"))(x)
    assert_close(got, x - x.mean())


def test_padding_neither_spins_a_loop_nor_spoils_a_gradient():
    x = 1 + np.abs(rand(13))
    doubled = lambda v: lax.while_loop(lambda c: c < 100, lambda c: 2 * c, v)
    assert_close(soft_pmap(doubled)(x), jax.vmap(doubled)(x))

    body = lambda w, v: w * jnp.log(v) + jnp.sqrt(v - x[-1] + 4 * (v != x[-1]))
    loss = lambda mapped: jax.grad(lambda w, x: mapped(w, x).sum(), (0, 1))(2.0, x)
    got = loss(soft_pmap(body, in_axes=(None, 0)))
    assert got[1][-1] == np.inf
    assert_close(got, loss(jax.vmap(body, (None, 0))))


def test_a_host_callback_sees_each_real_row_once():
    seen = []

    def note(x):
        seen.append(int(x))
        return x + 1

    got = soft_pmap(lambda x: io_callback(note, x, x))(np.arange(10))
    assert_close(got, np.arange(1, 11))
    assert sorted(seen) == list(range(10))


@pytest.mark.parametrize("chunk_size", [1, 2, 3, 100])
@pytest.mark.slow
def test_chunk_size_changes_no_value(chunk_size):
    body = lambda w, x: (jnp.linalg.inv(w) @ x) * lax.axis_index("i")
    w, x = rand(3, 3) + 4 * np.eye(3, dtype=np.float32), rand(53, 3)
    mapped = soft_pmap(body, "i", (None, 0), chunk_size=chunk_size)
    reference = jax.vmap(body, (None, 0), axis_name="i")
    assert mapped.explain(w, x).axes[0].block == min(chunk_size, 7)
    assert_close(mapped(w, x), reference(w, x))
    gradient = lambda f: jax.grad(lambda w, x: jnp.sin(f(w, x) / 50).sum(), (0, 1))(w, x)
    assert_close(gradient(mapped), gradient(reference), 2e-4)


def test_the_first_signature_took_a_backend():
    assert_close(soft_pmap(jnp.sin, "i", "cpu")(rand(3)), np.sin(rand(3)))


@pytest.mark.parametrize(
    ("in_axes", "args", "message"),
    [
        (0, (rand(4), rand(5)), r"args\[0\] \(x\) has 4, args\[1\] \(y\) has 5"),
        (0, (rand(4), 1.0), r"dimension 0 of args\[1\]"),
        (None, (rand(4), rand(4)), "nothing to map"),
        ((0, 0, 0), (rand(4), rand(4)), "prefix"),
        (["i", 0], (rand(4), rand(4)), r"in_axes\[0\] is 'i'"),
    ],
)
def test_bad_input(in_axes, args, message):
    with pytest.raises(ValueError, match=message):
        soft_pmap(lambda x, y: x, in_axes=in_axes)(*args)


@pytest.mark.parametrize("rows", [3, 9, 29])
def test_with_a_remainder_a_device_gets_only_its_share_from_the_host(rows):
    x, w = rand(1000, rows).astype("float64"), jnp.asarray(rand(rows))
    mapped = soft_pmap(lambda x, w: w * x / lax.psum(x * x, "i"), "i", (1, 0))
    compiled, share = mapped.lower(x, w).compile(), 4000 * -(-rows // 8)
    for result in (mapped(x, w), mapped(jnp.asarray(x), w), compiled(x, w)):
        assert_close(result, (w * x / (x * x).sum(1, keepdims=True)).T)
    assert mapped.explain(x, w).arguments[0].bytes_per_device == share
    assert compiled.memory_analysis().argument_size_in_bytes == share + w.nbytes
