"""Meshes, serial loops, and the thread-local environment that holds them."""

from jax.sharding import PartitionSpec

from .environment import (
    EMPTY_ENV,
    Loop,
    ResourceEnv,
    SerialLoop,
    entering,
    serial_loop,
    thread_resources,
)
from .meshes import Mesh, describe_scope, mesh, native_mesh

__all__ = [
    "EMPTY_ENV",
    "Loop",
    "Mesh",
    "PartitionSpec",
    "ResourceEnv",
    "SerialLoop",
    "describe_scope",
    "entering",
    "mesh",
    "native_mesh",
    "serial_loop",
    "thread_resources",
]
