"""Which programs there are, which old release runs each, and which faults."""

from typing import NamedTuple

DEVICES, STEPS = 4, 20
FAULTS = ["x 1.01", "x 2", "x 1/devices", "changed row", "swapped rows", "other stream", "no psum"]


class Program(NamedTuple):
    release: str
    map: str
    model: str = "gated"
    optimizer: str = "nesterov"
    computes_in: str = "float32"
    stores_in: str = "float32"
    step: str = "training"


PROGRAMS = {
    "sgd": Program("0.2.12", "soft_pmap", optimizer="sgd"),
    "adam": Program("0.4.13", "pjit", "heads", "adam"),
    "adafactor": Program("0.2.12", "xmap", optimizer="adafactor"),
    "dropout": Program("0.4.30", "shard_map", "convolution", "adam"),
    "batch_norm": Program("0.3.17", "pmap", "batch_norm"),
    "sampling": Program("0.4.30", "pmap", step="sampling"),
    "top_k": Program("0.3.17", "xmap", "experts", "adam"),
    "chaotic_ode": Program("0.4.13", "pmap", step="duffing"),
    "bfloat16": Program("0.4.13", "pmap", "mixer", "rmsprop", "bfloat16", "bfloat16"),
    "bfloat16_layerwise": Program("0.3.17", "pmap", "skipping", "layerwise", *["bfloat16"] * 2),
    "mixed_attention": Program("0.4.30", "shard_map", "linear_attention", "adam", "bfloat16"),
    "mixed_mixer": Program("0.2.12", "pmap", "mixer", "nesterov", "bfloat16"),
    "mixed_float16": Program("0.4.30", "pjit", "skipping", "rmsprop", "float16"),
}
