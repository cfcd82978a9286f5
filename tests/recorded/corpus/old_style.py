"""The old names, looked up when a program runs, and in the way that each release has them."""

import contextlib
import importlib

import jax
import numpy as np

I = ["i", ...]
NO_CPU_PJIT = {"0.2.12": "cannot run pjit on several CPU devices"}


def old(path):
    """The object at a dotted path under `jax`."""
    module, _, name = f"jax.{path}".rpartition(".")
    return getattr(importlib.import_module(module), name)


def xmap(*args, **kwargs):
    return old("experimental.maps.xmap")(*args, **kwargs)


def pjit(*args, **kwargs):
    return old("experimental.pjit.pjit")(*args, **kwargs)


def P(*axes):
    if jax.__version__ == "0.4.30":
        return jax.sharding.PartitionSpec(*axes)
    return old("experimental.PartitionSpec")(*axes)


def constrain(x, spec):
    home = "lax" if jax.__version__ == "0.4.30" else "experimental.pjit"
    return old(f"{home}.with_sharding_constraint")(x, spec)


@contextlib.contextmanager
def mesh(**sizes):
    shape = tuple(sizes.values())
    devices = np.array(jax.devices()[: int(np.prod(shape))]).reshape(shape)
    homes = {"0.2.12": "experimental.maps.mesh", "0.4.30": "sharding.Mesh"}
    with old(homes.get(jax.__version__, "experimental.maps.Mesh"))(
        devices, tuple(sizes)
    ) as entered:
        yield entered


def over(devices, function, *args, in_axes=I, out_axes=I, **options):
    """xmap with `i` on this many devices; 0 leaves it vectorised."""
    if not devices:
        return xmap(function, in_axes, out_axes, **options)(*args)
    with mesh(x=devices):
        return xmap(function, in_axes, out_axes, axis_resources={"i": "x"}, **options)(*args)


def rand(*shape):
    return np.random.RandomState(sum(shape)).randn(*shape).astype(np.float32)


def count(*shape):
    return np.arange(int(np.prod(shape)), dtype=np.int32).reshape(shape)


def blocks(array):
    """What each device holds, in the order of device ids."""
    if hasattr(array, "addressable_shards"):
        held = {shard.device.id: shard.data for shard in array.addressable_shards}
    else:
        held = {buffer.device().id: buffer for buffer in array.device_buffers}
    return [np.asarray(held[number]) for number in sorted(held)]
