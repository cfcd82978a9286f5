"""Runs train.py with a second Ray node on this machine in the place of a TPU host.

    python on_local_ray.py SCRIPT [ARG ...]

It also prints what the script sends to Weights & Biases.
"""

import atexit
import os
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import wandb


def start_ray(connection, address, version):
    """The command that the real one gives over SSH."""
    command = [Path(sys.executable).with_name("ray"), "start", f"--address={address}", "--block"]
    node = subprocess.Popen([*command, '--resources={"tpu": 1}'], stdout=subprocess.DEVNULL)
    atexit.register(node.terminate)


sys.modules["ray_tpu"] = mock.Mock(start_ray=start_ray, get_connection=lambda *tpu: ["one host"])
# The evaluation harness needs PyTorch, and downloads its tasks.
sys.modules["tasks.eval_harness"] = mock.Mock()
sys.modules["lm_eval"] = mock.Mock(**{"evaluator.evaluate.return_value": {"results": {}}})
start_run = wandb.init


def start_run_and_print_its_log(**options):
    start_run(**options)
    wandb.log = lambda values, step: print("logged", {key: float(values[key]) for key in values})


wandb.init = start_run_and_print_its_log
del sys.argv[0]
sys.path[0] = os.path.dirname(sys.argv[0])
runpy.run_path(sys.argv[0], run_name="__main__")
