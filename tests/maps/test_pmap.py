"""pmap's options and its use of devices. tests/recorded holds its values against old releases."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P
from maps.support import (
    I,
    assert_close,
    buffers,
    collectives_in,
    make_mesh,
    no_compilation,
    rand,
)

import compat
from compat import pmap, soft_pmap, xmap
from compat.legacy import host_callback

DEVICES = jax.devices()


def centre(x):
    return x - lax.pmean(x, "i")


def test_a_custom_rule_gets_the_whole_gradient_of_an_unmapped_result():
    total = jax.custom_vjp(lambda x: lax.psum(x, "i"))
    total.defvjp(lambda x: (total(x), None), lambda _, g: (g,))
    assert_close(jax.grad(pmap(lambda x: total(x * x), "i", out_axes=None))(rand(4)), 2 * rand(4))


def homes(array):
    """The device of each block, in the order of the blocks."""
    starts = lambda shard: [part.start or 0 for part in shard.index]
    return [shard.device for shard in sorted(array.addressable_shards, key=starts)]


@pytest.mark.parametrize("rows", [1, 3, 8])
def test_each_row_is_on_a_device_of_its_own(rows):
    x = rand(rows, 2)
    result = pmap(centre, "i")(x)
    assert_close(result, x - x.mean(0))
    assert homes(result) == DEVICES[:rows]


def test_devices_give_the_order_of_the_rows():
    chosen = [DEVICES[5], DEVICES[2], DEVICES[7]]
    result = pmap(lambda x: x + lax.axis_index("i"), "i", devices=chosen)(np.zeros(3))
    assert (result.tolist(), homes(result)) == ([0, 1, 2], chosen)


@pytest.mark.parametrize("shape", [(2, 4), (3, 2), (2, 2, 2), (1, 8), (2, 1, 3)])
def test_nested_ones_use_a_device_for_each_cell(shape):
    names, x = ("i", "j", "k")[: len(shape)], rand(*shape)
    nest = lambda kind, f, names: kind(nest(kind, f, names[1:]), axis_name=names[0]) if names else f
    body = lambda x: x * lax.psum(x, names[-1]) + lax.pmax(x, names)
    result = nest(pmap, body, names)(x)
    assert_close(result, nest(jax.vmap, body, names)(x))
    assert result.devices() == set(DEVICES[: x.size])


def test_a_nested_body_runs_once_on_each_device():
    seen = {}
    note = lambda x, _, device: seen.update({int(x): device})
    tap = lambda x: host_callback.id_tap(note, x, tap_with_device=True)
    pmap(pmap(tap))(np.arange(6).reshape(2, 3))
    host_callback.barrier_wait()
    assert seen == dict(enumerate(DEVICES[:6]))


@pytest.mark.parametrize(
    ("mapped", "ids"),
    [
        (lambda f: pmap(f, devices=DEVICES[4:]), [4, 5, 6, 7]),
        (lambda f: soft_pmap(f), [0, 1, 2, 3]),
        (lambda f: make_mesh(x=2)(xmap(f, I, I, {"i": "x"})), [0, 0, 1, 1]),
    ],
    ids=["pmap", "soft_pmap", "xmap"],
)
def test_a_callback_is_told_its_device(mapped, ids):
    answer = lambda x, device: np.int32(device.id)
    ask = lambda x: host_callback.call(answer, x, result_shape=x, call_with_device=True)
    assert mapped(ask)(np.zeros(4, "int32")).tolist() == ids


@pytest.mark.parametrize("outer", [soft_pmap, lambda f: xmap(f, ["o", ...], ["o", ...])])
def test_inside_another_map(outer):
    x = rand(16, 3)
    assert_close(outer(pmap(centre, "i"))(x), x - x.mean(1, keepdims=True))


def test_the_options_of_early_releases_by_position():
    x, two = rand(2), DEVICES[3:5]
    assert homes(pmap(centre, "i", two, "cpu", 2)(x)) == two
    assert homes(pmap(centre, "i", "cpu")(x)) == DEVICES[:2]
    tiled = pmap(lambda x, n: jnp.tile(x, n), "i", (1,), two)(x, 3)
    assert (tiled.shape, homes(tiled)) == ((2, 3), two)


def test_global_arg_shapes_has_no_effect():
    assert_close(pmap(jnp.sin, global_arg_shapes=((3,),))(rand(2, 3)), np.sin(rand(2, 3)))


def test_a_static_argument_had_to_be_hashable_only_from_0_2_22():
    scaled = pmap(lambda x, options: x * options["scale"], static_broadcasted_argnums=1)
    with compat.install("0.2.21"):
        assert [scaled(np.ones(1), {"scale": scale})[0] for scale in (2, 3)] == [2, 3]
    with pytest.raises(ValueError, match="hash"):
        scaled(np.ones(1), {"scale": 2})


def test_repeated_calls_follow_keywords_and_static_arguments():
    f = pmap(lambda x, n, *, y=0.0, z=0.0: x * n + y - z, static_broadcasted_argnums=1)
    x = pmap(abs)(np.ones(2, "float32"))
    calls = [(2, {"y": x}), (2, {"y": x}), (2, {"z": x}), (3, {"z": x}), (3, {}), (3.5, {})]
    run = lambda: [np.asarray(f(x, n, **keywords))[0] for n, keywords in calls]
    assert run() == [3, 3, 1, 2, 3, 3.5]
    with no_compilation():
        assert run() == [3, 3, 1, 2, 3, 3.5]


def test_a_donated_state_is_updated_in_place():
    step = pmap(lambda state, x: state + lax.psum(x, "i"), "i", donate_argnums=0)
    state = compat.device_put_replicated(np.zeros(64, "float32"), DEVICES)
    state = step(state, np.ones(8, "float32"))
    before, old = buffers(state), state
    state = step(state, np.ones(8, "float32"))
    assert buffers(state) == before and old.is_deleted()
    assert_close(state, np.full((8, 64), 16))


def test_lowered_and_compiled():
    mapped = pmap(lambda x, n: n * centre(x), "i", static_broadcasted_argnums=1)
    compiled = mapped.lower(jax.ShapeDtypeStruct((4, 2), "float32"), 3).compile()
    assert_close(compiled(rand(4, 2)), 3 * (rand(4, 2) - rand(4, 2).mean(0)))
    assert collectives_in(mapped, rand(4, 2), 3) == ["all-reduce"]


@pytest.mark.parametrize(
    "place",
    [
        lambda x: jax.device_put(x, DEVICES[6]),
        lambda x: pmap(abs, devices=DEVICES[:3:-1])(x),
        lambda x: pmap(abs, out_axes=1)(x.T),
        lambda x: jax.device_put(x, NamedSharding(make_mesh(x=2, y=4), P("x", "y"))),
    ],
    ids=["one device", "other devices", "another dimension", "a mesh"],
)
def test_inputs_come_from_anywhere_and_not_through_the_host(place):
    x = abs(rand(4, 4))
    placed = place(x)
    with jax.transfer_guard_host_to_device("disallow_explicit"):
        result = pmap(centre, "i")(placed)
    assert_close(result, x - x.mean(0))
    assert homes(result) == DEVICES[:4]


def test_keys():
    keys, draw = jax.random.split(jax.random.key(0), 4), lambda key: jax.random.normal(key, (2,))
    assert_close(pmap(draw)(pmap(lambda key: key)(keys)), jax.vmap(draw)(keys))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: pmap(abs)(np.ones(9)), ValueError, "requires 9 logical devices.*soft_pmap"),
        (lambda: pmap(pmap(abs))(np.ones((3, 3))), ValueError, "requires 9 logical devices"),
        (lambda: pmap(abs)(np.ones(0)), ValueError, "an empty axis"),
        (lambda: pmap(abs)(1.0), ValueError, r"dimension 0 of args\[0\]"),
        (lambda: pmap(abs, axis_size=3)(np.ones(2)), ValueError, "axis_size=3.* size 2"),
        (lambda: pmap(abs, out_axes=1)(np.ones(2)), ValueError, "out_axes is 1"),
        (lambda: pmap(abs, devices=[])(np.ones(2)), ValueError, "devices is empty"),
        (lambda: pmap(abs, in_axes="i"), TypeError, "an integer axis"),
        (lambda: pmap(abs, "i", 0, None, None, None, 1), TypeError, "at most 6"),
        (lambda: pmap(abs, "i", 0, donate_argnums=0), ValueError, "both static and donated"),
        (
            lambda: pmap(pmap(abs, devices=DEVICES[:2]))(np.ones((2, 2))),
            ValueError,
            "to the outermost",
        ),
    ],
)
def test_error(call, error, words):
    with pytest.raises(error, match=words):
        call()
