"""Orbax saves and restores a sharded array, and restores what it wrote on the real old JAX."""

import os
import shutil
import tempfile
from pathlib import Path

import jax
import numpy as np
from jax.experimental.pjit import pjit
from orbax import checkpoint

#: Before 2023, sharded arrays were `GlobalDeviceArray`s.
IS_EARLY = not hasattr(checkpoint, "ArrayRestoreArgs")
if IS_EARLY:
    from etils.epath import Path as OrbaxPath
    from jax.experimental import PartitionSpec
    from jax.experimental.global_device_array import GlobalDeviceArray
    from jax.experimental.maps import Mesh
else:
    from jax.sharding import Mesh, PartitionSpec

    OrbaxPath = Path

STORED = Path(__file__).parents[1] / "checkpoints" / os.environ["DAY"]
MESH = Mesh(np.array(jax.devices()), ("devices",))
ROWS, COLUMNS = PartitionSpec("devices"), PartitionSpec(None, "devices")


def sharded(values):
    if IS_EARLY:
        return GlobalDeviceArray.from_callback(values.shape, MESH, ROWS, values.__getitem__)
    return jax.device_put(values, jax.sharding.NamedSharding(MESH, ROWS))


def restored(checkpointer, folder):
    """With another sharding than it was saved with."""
    kind = checkpoint.RestoreArgs if IS_EARLY else checkpoint.ArrayRestoreArgs
    wanted = {"weights": kind(mesh=MESH, mesh_axes=COLUMNS)}
    array = checkpointer.restore(OrbaxPath(folder), restore_args=wanted)["weights"]
    shards = array.local_shards if IS_EARLY else array.addressable_shards
    assert [shard.data.shape for shard in shards] == [(4, 1)] * 2
    return [value for shard in shards for value in np.ravel(shard.data)]


def checkpoints():
    options = {"enable_flax": False} if IS_EARLY else {}  # which would store absolute paths
    checkpointer = checkpoint.Checkpointer(checkpoint.PyTreeCheckpointHandler(**options))
    if IS_EARLY:
        jax.config.update("jax_parallel_functions_output_gda", True)
    try:
        with MESH, tempfile.TemporaryDirectory() as folder:
            step = pjit(lambda x: x * x.sum(0) + 1, ROWS, ROWS)
            weights = step(sharded(np.arange(1, 9, dtype="float32").reshape(4, 2)))
            checkpointer.save(OrbaxPath(folder, "new"), {"weights": weights})
            if os.environ.get("RECORDING"):
                shutil.rmtree(STORED, ignore_errors=True)
                shutil.copytree(Path(folder, "new"), STORED)
            return restored(checkpointer, Path(folder, "new")) + restored(checkpointer, STORED)
    finally:
        if IS_EARLY:
            jax.config.update("jax_parallel_functions_output_gda", False)
