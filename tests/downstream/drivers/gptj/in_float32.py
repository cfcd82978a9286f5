"""Runs device_train.py in float32, and prints what it sends to Weights & Biases.

    python in_float32.py SCRIPT [ARG ...]

The model is written in bfloat16, which the CPU backend of JAX 0.2.12 cannot all-reduce.
"""

import json
import os
import runpy
import sys

import jax.numpy as jnp
import wandb

jnp.bfloat16 = jnp.float32
start_run = wandb.init


def start_run_and_print_its_log(**options):
    start_run(**options)
    send = wandb.log  # init has just replaced it

    def log(values, step):
        print("logged", json.dumps({"step": step, **values}, default=float))
        send(values, step)

    wandb.log = log


wandb.init = start_run_and_print_its_log
del sys.argv[0]
sys.path[0] = os.path.dirname(sys.argv[0])
runpy.run_path(sys.argv[0], run_name="__main__")
