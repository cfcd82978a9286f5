from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from .old_style import NO_CPU_PJIT, I, P, blocks, count, mesh, old, over, pjit, xmap
from .registry import add, program

GRIDS = {
    "reshaped": (8, lambda s: s.reshape(2, 4)),
    "transposed": (8, lambda s: s.reshape(2, 4).T),
    "replicated": (8, lambda s: s.reshape(4, 2).replicate(0)),
    "replicated_then_reshaped": (8, lambda s: s.reshape(2, 2, 2).replicate(1).T.reshape(4, 1)),
    "two_axes_dropped": (8, lambda s: s.reshape(2, 1, 2, 2).replicate((0, -1), keepdims=False)),
    "permuted": (8, lambda s: s.reshape(2, 2, 2).transpose(1, 2, 0).reshape(-1, 2)),
    "six_devices": (6, lambda s: s.reshape(2, 3).T.reshape(2, 3)),
}


def positional_sharding(devices, arrange):
    sharding = arrange(old("sharding.PositionalSharding")(jax.devices()[::-1][:devices]))
    x = count(*sharding.shape)
    computed = jax.jit(lambda x: x + 10, out_shardings=sharding)(x)
    return sharding.shape, blocks(jax.device_put(x, sharding)), blocks(computed)


for name, grid in GRIDS.items():
    add(f"positional_sharding_{name}", partial(positional_sharding, *grid))


@program
def stacked_on_devices():
    devices = jax.devices()[5:1:-1]
    sharded = jax.device_put_sharded([{"a": count(2) + i} for i in range(4)], devices)
    held = [block.ravel() for block in blocks(sharded["a"])]
    return sharded, held, jax.device_put_replicated([np.ones(2), 3], devices)


@program
def which_results_are_sharded_device_arrays():
    results = jnp.ones(2), jax.pmap(jnp.sin)(np.ones(2)), over(2, jnp.sin, np.ones(2)), np.ones(2)
    return [isinstance(x, old("interpreters.pxla.ShardedDeviceArray")) for x in results]


def global_array(physical_mesh, spec):
    from_callback = old("experimental.global_device_array.GlobalDeviceArray").from_callback
    return from_callback((4, 2), physical_mesh, spec, lambda index: count(4, 2)[index])


def describe(array):
    shards = [(s.device.id, str(s.index), s.replica_id, s.data) for s in array.local_shards]
    return str(array), array.is_fully_replicated, array.local_data(1), shards


@program
def global_device_array_shards():
    with mesh(x=2, y=2, z=1) as physical_mesh:
        return [
            describe(global_array(physical_mesh, spec)) for spec in (P(("y", "x"), "z"), P("y"))
        ]


@program(without=NO_CPU_PJIT)
def global_device_array_as_result():
    jax.config.update("jax_parallel_functions_output_gda", True)
    try:
        with mesh(x=2, y=2) as physical_mesh:
            array = global_array(physical_mesh, P("x"))
            by_pjit = pjit(lambda x: x + 1, old("experimental.pjit.FROM_GDA"), P(None, "y"))(array)
            by_xmap = xmap(lambda x: 2 * x, I, I, axis_resources={"i": "x"})(array)
    finally:
        jax.config.update("jax_parallel_functions_output_gda", False)
    return describe(by_pjit), describe(by_xmap)
