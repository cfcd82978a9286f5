"""Times compat beside hand-written jit + shard_map, and beside real old releases.

Each benchmark runs in a process of its own, with the virtual CPU devices that it asks for.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import report

BENCHMARKS = (
    "transformer",
    "calls",
    "pmaps",
    "shard_maps",
    "rows",
    "tuning",
    "tracing",
    "scale",
    "many_devices",
    "gptj",
)


def work(name):
    """In the child. JAX reads XLA_FLAGS only when it first looks for devices."""
    import jax

    benchmark = importlib.import_module(name)
    os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={benchmark.DEVICES}"
    warnings.simplefilter("ignore")  # old releases call xmap experimental
    print(json.dumps([jax.__version__, dict(benchmark.measure())]))


def run(python, name):
    output = subprocess.check_output([python, Path(__file__).parent, "--child", name])
    return json.loads(output.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(BENCHMARKS))
    parser.add_argument("--old", action="append", default=[], help="a Python with an old JAX")
    parser.add_argument("--gptj", metavar="CHECKOUT", help="of mesh-transformer-jax")
    parser.add_argument("--plot", metavar="FILE", help="where to save the plot of `rows`")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.names).difference(BENCHMARKS):
        parser.error(f"there is no benchmark called {unknown.pop()}")
    if args.child:
        return work(*args.names)
    if args.gptj:
        os.environ["GPTJ_CHECKOUT"] = args.gptj
    elif "gptj" in args.names:
        parser.error("gptj needs --gptj CHECKOUT")
    for name in args.names or BENCHMARKS[: None if args.gptj else -1]:
        version, results = run(sys.executable, name)
        for python in args.old:
            release, old = run(python, name)
            for title, result in old.items():
                results[title][f"JAX {release}"] = result["old"]
        print(f"\n{name}, on JAX {version}\n\n{report.table(results)}", flush=True)
        if name in ("rows", "tuning"):
            print(f"\n{report.summary(results)}")
        if name == "rows" and args.plot:
            report.plot(results, args.plot)


if __name__ == "__main__":
    main()
