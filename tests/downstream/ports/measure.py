"""Runs a program, and prints its losses, the time of its steps and its compilations as JSON.

    python measure.py MODULE:FUNCTION:INDEX (SCRIPT | -m MODULE) [ARG ...]

The function is called once in each step, and the loss has that index among its results. For
`logging.info`, it has that index among the arguments. After each step it prints a line and waits
for one, so that two programs can take turns.
"""

import importlib
import json
import os
import runpy
import sys
import time

import jax.monitoring
import numpy as np

module, path, index = sys.argv[1].split(":")
sys.argv = sys.argv[2:]
is_module = sys.argv[0] == "-m"
sys.path[0] = os.getcwd() if is_module else os.path.dirname(sys.argv[0])
np.random.seed(0)  # for the programs that make up their data
events, losses, starts, ends = [], [], [], []
jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: events.append(event))

*owners, name = path.split(".")
owner = importlib.import_module(module)
for part in owners:
    owner = getattr(owner, part)
step = getattr(owner, name)


def measured(*args, **kwargs):
    result = step(*args, **kwargs)
    if len(values := result or args) > int(index):
        losses.append(float(np.asarray(values[int(index)]).mean()))
        ends.append((time.process_time(), time.perf_counter()))
        print("\nwaiting", flush=True)
        input()
        starts.append((time.process_time(), time.perf_counter()))
    return result


setattr(owner, name, measured)
try:
    if is_module:
        del sys.argv[0]
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")
except SystemExit as stop:
    if stop.code:
        raise
cpu, wall = np.subtract(ends[2:], starts[1:-1]).T.tolist()
compilations = sum(event.endswith("backend_compile_duration") for event in events)
print("\n" + json.dumps({"losses": losses, "cpu": cpu, "wall": wall, "compilations": compilations}))
