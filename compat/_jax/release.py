"""Which JAX is installed, and the faults of particular releases that we steer around."""

import warnings

import jax
from packaging.version import Version

JAX = Version(jax.__version__).release
#: The last series in the test matrix.
NEWEST_TESTED = (0, 12)

if JAX < (0, 4, 38):
    raise ImportError(
        f"jax-compat needs JAX 0.4.38 or newer, but JAX {jax.__version__} is installed. "
        "Upgrade jax and jaxlib."
    )
if JAX[:2] > NEWEST_TESTED:
    _series = ".".join(map(str, NEWEST_TESTED))
    warnings.warn(
        f"This jax-compat was tested up to JAX {_series}, but JAX {jax.__version__} is installed. "
        f"If something fails, upgrade jax-compat or install 'jax=={_series}.*'",
        stacklevel=1,
    )

#: These spread a large batch of LAPACK calls over a thread pool, and wait for it from within.
#: When each of its threads is running a device, they wait for ever.
LAPACK_BATCHES_CAN_DEADLOCK = (0, 10) <= JAX < (0, 11, 2)
#: On a CPU these are several times slower at summing a few numbers for each of thousands of rows
#: than for each of a few dozen.
SHORT_SUMS_ARE_SLOW_IN_BULK = JAX >= (0, 10)
#: Before, a CPU program lost its `optimization_barrier`s before anything was fused.
BARRIERS_STOP_FUSION = JAX >= (0, 11, 2)
#: Whether a jitted function can be tried on any arguments at no risk. Early releases compile it
#: again, and from 0.6 on a deleted array can leave some devices waiting for the others.
JIT_REFUSES_CLEANLY = JAX >= (0, 11, 2)
#: Linearising a shard_map that holds a collective leaves JAX's own tracers in a cycle. Under
#: `jax.checking_leaks`, the search for what holds them can then go round it for ever.
LEAK_CHECKER_CAN_HANG = JAX >= (0, 7)
#: Their partitioner refuses an `axis_index` that a loop carries but never mixes with data.
AXIS_INDEX_CAN_STRAY = JAX < (0, 7)
