"""What is traced, compiled, moved and donated from one call to the next."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import NamedSharding
from maps.support import I, assert_close, buffers, make_mesh, no_compilation, rand

from compat import PartitionSpec as P
from compat import pjit, soft_pmap, xmap
from compat._jax import x64_context

MAPS = {
    "xmap": partial(xmap, in_axes=I, out_axes=I, axis_resources={"i": "x"}),
    "soft_pmap": soft_pmap,
    "pjit": partial(pjit, in_axis_resources=P("x"), out_axis_resources=P("x")),
    "pjit, results inferred": partial(pjit, in_axis_resources=P("x")),
}
every_map = pytest.mark.parametrize("make", MAPS.values(), ids=MAPS)


@pytest.fixture(autouse=True)
def mesh():
    with make_mesh(x=8) as entered:
        yield entered


@every_map
def test_one_trace_and_one_compilation_serve_host_and_device_inputs(make):
    traces = []

    def step(x):
        traces.append(x)
        return x + 1

    mapped = make(step)
    x = mapped(np.zeros(8, np.float32))
    with no_compilation():
        x = mapped(mapped(mapped(x)))
        mapped(np.zeros(8))
        with make_mesh(x=8):
            x = mapped(x)
        x = make(step)(x)
    assert len(traces) == 1
    assert_close(x, np.full(8, 6.0))


@every_map
def test_repeated_calls_still_notice_what_changes(make):
    offset = [0]
    mapped = make(lambda x: x + offset[0] + jax.random.uniform(jax.random.PRNGKey(0)))
    x = make(lambda x: x)(np.zeros(8, np.float32))

    def check(x):
        want = np.asarray(x) + offset[0] + jax.random.uniform(jax.random.PRNGKey(0))
        for _ in range(3):
            assert_close(mapped(x), want)

    check(x)
    with jax.threefry_partitionable(not jax.config.jax_threefry_partitionable):
        check(x)
    check(rand(16, 2))
    check(x)
    offset[0] = 1
    mapped.clear_cache()
    check(x)


@every_map
def test_disable_jit(make):
    mapped = make(jnp.sin)
    x = mapped(mapped(mapped(rand(8))))
    with jax.disable_jit():
        assert_close((mapped(x), mapped(np.asarray(x))), (np.sin(x), np.sin(x)))


def test_weak_types_are_kept():
    mapped = xmap(jnp.multiply, (I, {}), I, {"i": "x"})
    x = jnp.ones(8, jnp.bfloat16)
    for strong, weak in [(np.float32(2), 2.0), (jnp.float32(2), jnp.asarray(2.0))]:
        dtypes = [mapped(x, scale).dtype for scale in (strong, strong, strong, weak, weak, strong)]
        assert dtypes == [*[jnp.float32] * 3, *[jnp.bfloat16] * 2, jnp.float32]


@every_map
def test_repeated_host_calls_notice_what_changes(make):
    weights = rand(256, 512)  # large enough to be lifted
    mapped = make(lambda x: x * weights.max() + jnp.asarray(weights).min().astype(x.dtype))
    for x in [rand(8), rand(8, 2), rand(8).astype(np.float16), jnp.asarray(rand(8)), rand(8)]:
        want = jnp.asarray(x) * weights.max() + weights.min().astype(x.dtype)
        for _ in range(3):
            assert mapped(x).dtype == want.dtype
            assert_close(mapped(x), want, 1e-3)
    double = rand(8).astype(np.float64)
    assert [mapped(double).dtype for _ in range(3)] == [np.float32] * 3
    with x64_context(True):
        assert mapped(double).dtype == np.float64


def test_a_mapped_method_and_its_name():
    class Model:
        @partial(pjit, in_axis_resources=P("x"), out_axis_resources=None, static_argnums=0)
        def double(self, x):
            """Twice x."""
            return 2 * x

    assert_close(Model().double(rand(8)), 2 * rand(8))
    assert (Model.double.__name__, Model.double.__doc__) == ("double", "Twice x.")


@every_map
def test_donation_reuses_the_buffers_between_two_maps(make):
    train = make(lambda s: {"w": s["w"] + 1, "m": 2 * s["m"]}, donate_argnums=0)
    decay = make(lambda s: {"w": s["w"] / 2, "m": s["m"] + 1}, donate_argnums=0)
    state = decay(train({"w": np.zeros((8, 64), np.float32), "m": np.ones((8, 4), np.float32)}))
    before = jax.tree.map(buffers, state)
    with no_compilation():
        for _ in range(3):
            state = decay(train(state))
    assert jax.tree.map(buffers, state) == before
    assert_close(state, {"w": np.full((8, 64), 15 / 16), "m": np.full((8, 4), 31.0)})


def test_donation_with_a_pytree_of_shardings():
    specs = {"w": P(None, "x"), "step": None}
    step = pjit(partial(jax.tree.map, jnp.negative), (specs,), specs, donate_argnums=0)
    state = step({"w": rand(4, 8), "step": np.int32(1)})
    before = jax.tree.map(buffers, state)
    assert jax.tree.map(buffers, step(state)) == before


@every_map
@pytest.mark.parametrize("earlier_calls", [0, 3])
def test_a_donated_array_is_named_with_the_call_that_took_it(make, earlier_calls):
    def train(state):
        return {"w": state["w"] + 1}

    step, evaluate = make(train, donate_argnums=0), make(lambda x, params: x + params["w"])
    state = make(train)({"w": rand(8)})
    for _ in range(earlier_calls):
        state = step(state)
        evaluate(state["w"], state)
    alive = step(state)["w"]
    message = r"args\[1\]\['w'\] \(params\['w'\]\) was donated to \w+\(train\).*that call's result"
    with pytest.raises(RuntimeError, match=message):
        evaluate(alive, state)
    with pytest.raises(RuntimeError, match=r"args\[0\]\['w'\]"):
        step(state)


def test_an_array_that_another_jit_took():
    x = jnp.ones(8)
    jax.jit(jnp.sin, donate_argnums=0)(x)
    with pytest.raises(RuntimeError, match=r"args\[0\].*an earlier call"):
        soft_pmap(jnp.sin)(x)


@pytest.mark.parametrize("spec", [P("x"), None])
def test_an_input_that_had_to_move_gives_its_copy_and_survives(spec):
    step = pjit(lambda x: x + 1, spec, spec, donate_argnums=0)
    for x in (rand(8), jnp.asarray(rand(8)), jax.device_put(rand(8), jax.devices()[3])):
        assert_close(step(x), rand(8) + 1)
        assert_close(x, rand(8))


@every_map
def test_one_array_donated_twice(make):
    step = make(lambda a, b: (a + 1, b + 2), donate_argnums=(0, 1))
    x, _ = step(*step(*step(np.zeros(8, np.float32), np.zeros(8, np.float32))))
    assert_close(step(x, x), (np.full(8, 4.0), np.full(8, 5.0)))


def test_arguments_parked_on_different_devices():
    a, b = (jax.device_put(rand(4), device) for device in jax.devices()[1:3])
    assert_close(xmap(jnp.add, I, I)(a, b), 2 * rand(4))


MEGABYTE = 1 << 20


@pytest.mark.parametrize(
    "mapped",
    [
        pjit(lambda: jnp.zeros((8, MEGABYTE), jnp.uint8) + 3, None, P("x")),
        xmap(lambda: jnp.full(MEGABYTE, 3, jnp.uint8), (), I, {"i": "x"}, axis_sizes={"i": 8}),
    ],
)
def test_state_is_born_sharded(mapped):
    memory = mapped.lower().compile().memory_analysis()
    assert memory.output_size_in_bytes + memory.temp_size_in_bytes < 2.1 * MEGABYTE
    assert {shard.data.shape for shard in mapped().addressable_shards} == {(1, MEGABYTE)}


@every_map
def test_a_host_array_arrives_shard_by_shard(make):
    mapped, x = make(lambda x: x + 1), np.zeros((8, MEGABYTE), np.uint8)
    assert mapped.lower(x).compile().memory_analysis().argument_size_in_bytes == MEGABYTE
    with jax.transfer_guard_device_to_device("disallow_explicit"):
        assert {shard.data.shape for shard in mapped(x).addressable_shards} == {(1, MEGABYTE)}


@pytest.mark.parametrize("name", ["xmap", "soft_pmap", "pjit"])
@pytest.mark.parametrize("holder", ["numpy", "device", "inner jit", "jit in scan"])
def test_closed_over_weights_are_lifted(name, holder):
    host = rand(64, 2048)
    weights = jnp.asarray(host) if holder == "device" else host
    project = lambda x: x @ weights
    if holder == "inner jit":
        project = jax.jit(project)
    if holder == "jit in scan":
        inner = jax.jit(project)
        project = lambda x: lax.map(inner, x[None])[0]
    mapped = MAPS[name](project)
    x = MAPS[name](lambda x: x)(rand(8, 64))
    assert len(mapped.lower(x).as_text()) < 20_000
    assert [value.shape for value in mapped.explain(x).lifted] == [(64, 2048)]
    assert_close(mapped(x), rand(8, 64) @ host, 1e-4)
    with jax.transfer_guard("disallow_explicit"), no_compilation():
        mapped(x)
    assert_close(jax.grad(lambda x: mapped(x)[0].sum())(x)[0], host.sum(1), 1e-3)


def test_each_device_gets_only_its_part_of_a_closure():
    params = {"w": rand(512, 512), "b": rand(512)}
    make_state = lambda: {"params": params, "m": jax.tree.map(jnp.zeros_like, params)}
    mapped = pjit(make_state, out_shardings=P("x"))
    assert (
        mapped.lower().compile().memory_analysis().argument_size_in_bytes < params["w"].nbytes / 7
    )
    assert_close(mapped()["params"], params)


def test_lifted_weights_outlive_a_donated_result_and_ignore_later_changes():
    weights = rand(512, 512)
    fresh = pjit(lambda: weights, out_shardings=P("x"))
    pjit(jnp.sin, P("x"), P("x"), donate_argnums=0)(fresh())
    weights[:] = 0
    assert_close(fresh(), rand(512, 512))


@every_map
@pytest.mark.slow
def test_a_closed_over_array_that_is_already_sharded(make):
    for mesh in (make_mesh(x=8), make_mesh(a=2, b=2)):
        weights = jax.device_put(rand(8, 4), NamedSharding(mesh, P(mesh.axis_names[0])))
        body = lambda x, w=weights: jax.jit(jnp.sin)(x @ w + jnp.ones_like(w)[0])
        assert_close(make(body)(rand(8, 8)), np.sin(rand(8, 8) @ rand(8, 4) + 1))

        def in_control_flow(x, w=weights):
            y = lax.fori_loop(0, 2, lambda _, y: y + x @ w, x @ w)
            return jax.nn.relu(lax.cond(w[0, 0] > 100, jnp.cos, jnp.sin, y))

        reference = lambda x: jax.nn.relu(jnp.sin(3 * x @ rand(8, 4)))
        total = lambda f: jax.value_and_grad(lambda x: f(x).sum())(rand(8, 8))
        assert_close(total(make(in_control_flow)), total(reference), 1e-4)
        assert_close(make(in_control_flow)(rand(8, 8)), reference(rand(8, 8)), 1e-4)
