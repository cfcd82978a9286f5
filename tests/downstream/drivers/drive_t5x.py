"""T5X's PjitPartitioner, on a matrix product split over data and model."""

import sys
import types

import numpy as np
from support import CHECKOUT

# The package's __init__ imports all of T5X, and with it TensorFlow, SeqIO and CLU.
sys.modules["t5x"] = types.ModuleType("t5x")
sys.modules["t5x"].__path__ = [str(CHECKOUT / "t5x")]

from t5x.partitioning import PartitionSpec, PjitPartitioner  # noqa: E402

partitioner = PjitPartitioner(num_partitions=2)
product = partitioner.partition(
    lambda x, w: x @ w,
    in_axis_resources=(PartitionSpec("data"), PartitionSpec(None, "model")),
    out_axis_resources=PartitionSpec("data", "model"),
)
x, w = np.random.default_rng(0).normal(size=(2, 8, 8)).astype(np.float32)
y = product(x, w)
np.testing.assert_allclose(y, x @ w, atol=1e-5)
print("mesh", dict(partitioner.mesh.shape), "block", y.sharding.shard_shape(y.shape))
assert len(y.sharding.device_set) == 8 and not y.is_fully_replicated
