"""`multihost_utils` and pmap's shards, beyond the examples of the table.

The expected values are those of real JAX 0.3.17 and 0.4.30.
"""

import socket
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from jax.experimental import multihost_utils

import compat

ON_TWO_PROCESSES = """
import sys, jax, numpy as np
from jax.experimental import multihost_utils as hosts
from jax.sharding import Mesh, PartitionSpec as P
jax.config.update("jax_cpu_collectives_implementation", "gloo")
jax.distributed.initialize(sys.argv[1], 2, int(sys.argv[2]))
own = np.full(1, jax.process_index() + 1)
whole = hosts.host_local_array_to_global_array(own, Mesh(np.array(jax.devices()), ["a"]), P("a"))
gathered = [x.tolist() for x in hosts.process_allgather([whole, own])]
print("result", gathered, repr(hosts.broadcast_one_to_all(own.astype("uint8"))))
"""


@pytest.mark.slow
def test_across_processes(run, write):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    script = write("main.py", ON_TWO_PROCESSES)
    with ThreadPoolExecutor() as pool:
        for done in pool.map(lambda index: run("--as", "0.4.30", script, address, index), (0, 1)):
            assert "result [[1, 2], [[1], [2]]] array([1], dtype=uint32)" in done.stdout, (
                done.stderr
            )


def test_global_device_array_is_gathered_whole(installed):
    data, mesh = np.arange(8), compat.Mesh(np.array(jax.devices()), ["a"])
    array = compat.GlobalDeviceArray.from_callback((8,), mesh, ["a"], data.__getitem__)
    assert multihost_utils.process_allgather(array).tolist() == data.tolist()


def test_shards_of_pmap_make_the_array_again():
    data = np.arange(6).reshape(2, 3)
    with compat.install("0.4.30"):
        result = jax.pmap(abs)(data)
        shards = result.addressable_shards
        assert result.addressable_data(1).tolist() == data[1].tolist()
        assert [shard.index for shard in shards] == [(0, slice(None)), (1, slice(None))]
        parts = [shard.data for shard in shards]
        again = jax.make_array_from_single_device_arrays(data.shape, result.sharding, parts)
    np.testing.assert_array_equal(again, data)
