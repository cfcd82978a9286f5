"""Runs train.py with Ray's head node in the place of a TPU host.

    python on_local_ray.py SCRIPT [ARG ...]

It also prints what the script sends to Weights & Biases.
"""

import os
import runpy
import socket
import sys
from unittest import mock

import wandb


def start_ray(connection, address, version):
    """The real one has the host join at this address, with the resource `tpu`."""
    socket.create_connection(tuple(address.split(":"))).close()


os.environ["RAY_OVERRIDE_RESOURCES"] = '{"tpu": 1}'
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
