"""Peak memory and time of closing over large weights, against passing them as an argument.

Each figure comes from a process of its own, with 8 CPU devices.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time

MAPS = ("pjit", "xmap", "soft_pmap", "jax.jit")


def measure(name, closed_over, megabytes):
    import jax
    import jax.numpy as jnp
    import numpy as np
    from jax.sharding import NamedSharding

    from compat import Mesh, pjit, soft_pmap, xmap
    from compat import PartitionSpec as P

    rng = np.random.default_rng(0)
    params = [rng.random((megabytes * 64, 1024), np.float32) for _ in range(4)]
    rows = np.ones((8, 1024), np.float32)
    mesh = Mesh(jax.devices(), "x")
    sharded = NamedSharding(mesh, P("x"))

    def make_state(params):
        return {"params": params, "momentum": jax.tree.map(jnp.zeros_like, params)}

    def apply(row, params):
        return sum((jnp.dot(w, row) ** 2).sum() for w in params)

    named = ["i", ...]
    mapped, args = {
        ("pjit", True): (pjit(lambda: make_state(params), out_shardings=P("x")), ()),
        ("pjit", False): (pjit(make_state, P("x"), P("x")), (params,)),
        ("jax.jit", True): (jax.jit(lambda: make_state(params), out_shardings=sharded), ()),
        ("jax.jit", False): (
            jax.jit(make_state, in_shardings=sharded, out_shardings=sharded),
            (params,),
        ),
        ("xmap", True): (xmap(lambda x: apply(x, params), named, named, {"i": "x"}), (rows,)),
        ("xmap", False): (xmap(apply, (named, {}), named, {"i": "x"}), (rows, params)),
        ("soft_pmap", True): (soft_pmap(lambda x: apply(x, params)), (rows,)),
        ("soft_pmap", False): (soft_pmap(apply, in_axes=(0, None)), (rows, params)),
    }[name, closed_over]
    with mesh:
        started = time.perf_counter()
        jax.block_until_ready(mapped(*args))
    seconds = time.perf_counter() - started
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=256)
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        print(json.dumps(measure(args.one[0], args.one[1] == "closure", args.megabytes)))
        return
    env = dict(
        os.environ, XLA_FLAGS="--xla_force_host_platform_device_count=8", JAX_PLATFORMS="cpu"
    )
    for name in MAPS:
        command = [sys.executable, __file__, f"--megabytes={args.megabytes}", "--one", name]
        (passed, passed_s), (closed, closed_s) = (
            json.loads(subprocess.check_output([*command, way], env=env))
            for way in ("argument", "closure")
        )
        print(
            f"{name:10} argument {passed:5.0f} MB, closure {closed:5.0f} MB: "
            f"{closed / passed:.2f}x, {closed_s - passed_s:+.2f} s"
        )


if __name__ == "__main__":
    main()
