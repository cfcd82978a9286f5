"""Classes that programs used only in `isinstance` and in annotations."""

from typing import Any

import jax
import numpy as np


class _Described(type):
    """The instances of such a class are whatever its `describes` accepts."""

    describes: Any

    def __instancecheck__(cls, instance: object) -> bool:
        return cls.describes(instance)


class _PlatformDevice(metaclass=_Described):
    platform: str

    @classmethod
    def describes(cls, instance: object) -> bool:
        return isinstance(instance, jax.Device) and instance.platform == cls.platform


class CpuDevice(_PlatformDevice):
    """For `isinstance`: true of a device of the CPU."""

    platform = "cpu"


class GpuDevice(_PlatformDevice):
    """For `isinstance`: true of a GPU."""

    platform = "gpu"


class TpuDevice(_PlatformDevice):
    """For `isinstance`: true of a TPU core."""

    platform = "tpu"


class CompiledFunction(metaclass=_Described):
    """For `isinstance`: true of what `jit` returns."""

    @staticmethod
    def describes(instance: object) -> bool:
        return type(instance).__name__ == "PjitFunction"


class KeyArray(metaclass=_Described):
    """For `isinstance`: true of a typed key, and not of the plain array that `PRNGKey` gives."""

    @staticmethod
    def describes(instance: object) -> bool:
        is_array = isinstance(instance, jax.Array)
        return is_array and jax.dtypes.issubdtype(instance.dtype, jax.dtypes.prng_key)  # type: ignore[attr-defined]


class UnshapedArray(metaclass=_Described):
    """A dtype with no shape. For `isinstance` it is also the base of every abstract array."""

    def __init__(self, dtype: Any, weak_type: bool = False) -> None:
        self.dtype = np.dtype(jax.dtypes.canonicalize_dtype(dtype))
        self.weak_type = weak_type

    @staticmethod
    def describes(instance: object) -> bool:
        return isinstance(instance, jax.core.ShapedArray)
