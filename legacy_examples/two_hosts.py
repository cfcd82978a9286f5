"""Two processes, each of which passes and receives only its own slice, as before JAX 0.4.1.

Start it twice, with the process numbers 0 and 1:

    jax-compat run --devices 2 two_hosts.py 127.0.0.1:9876 0
"""

import sys

import jax
import numpy as np
from jax.experimental import PartitionSpec as P
from jax.experimental.maps import Mesh, xmap
from jax.experimental.pjit import pjit

coordinator, process = sys.argv[1], int(sys.argv[2])
jax.config.update("jax_cpu_collectives_implementation", "gloo")
jax.distributed.initialize(coordinator, num_processes=2, process_id=process)

everyones = np.arange(8.0)
mine = everyones[4 * process : 4 * process + 4]
with Mesh(np.array(jax.devices()), ("data",)):
    centre = xmap(lambda x: x - jax.lax.pmean(x, "i"), ["i"], ["i"], axis_resources={"i": "data"})
    centred = centre(mine)
    variance = pjit(lambda x: (x**2).mean(), P("data"), None)(centred)

np.testing.assert_allclose(centred, mine - everyones.mean())
np.testing.assert_allclose(variance, everyones.var())
print(f"process {process} holds {np.asarray(centred)}; the variance of all is {float(variance)}")
