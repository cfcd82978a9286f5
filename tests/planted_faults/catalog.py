"""Which programs there are, which old release runs each, and which faults."""

from typing import NamedTuple

DEVICES, STEPS = 4, 20
FAULTS = ["x 1.01", "x 2", "x 1/devices", "changed row", "swapped rows", "other stream", "no psum"]


class Program(NamedTuple):
    release: str
    map: str
    model: str = "mlp"
    optimizer: str = "momentum"
    computes_in: str = "float32"
    stores_in: str = "float32"
    step: str = "training"


PROGRAMS = {
    "sgd": Program("0.2.12", "pmap", optimizer="sgd"),
    "adam": Program("0.3.17", "pmap", "attention", "adam"),
    "adafactor": Program("0.3.17", "xmap", optimizer="adafactor"),
    "dropout": Program("0.3.17", "soft_pmap", "dropout"),
    "batch_norm": Program("0.4.13", "pmap", "batch_norm", "adam"),
    "bfloat16": Program("0.4.30", "pmap", "mlp", "momentum", "bfloat16", "bfloat16"),
    "mixed_precision": Program("0.3.17", "pmap", "attention", "adam", "bfloat16"),
    "sampling": Program("0.3.17", "pmap", step="sampling"),
    "top_k": Program("0.4.30", "pmap", "routing", "adam"),
    "chaotic_ode": Program("0.3.17", "pmap", step="lorenz"),
    "xmap": Program("0.2.12", "xmap", "attention"),
    "soft_pmap": Program("0.2.12", "soft_pmap"),
    "pjit": Program("0.4.13", "pjit", "routing"),
    "shard_map": Program("0.4.30", "shard_map", "dropout", "adam"),
}
