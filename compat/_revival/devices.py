"""Virtual CPU devices for `--devices`."""

import os
import sys
from importlib.abc import MetaPathFinder

from .xla_flags import flags_in_force, name_of

_FLAG = "xla_force_host_platform_device_count"
_requested: int | None = None


def request_cpu_devices(count: int) -> None:
    global _requested
    _requested = count
    _choose_cpus()
    os.environ.pop("JAX_NUM_CPU_DEVICES", None)
    os.environ["XLA_FLAGS"] = " ".join(f for f in flags_in_force() if name_of(f) != _FLAG)
    keep_device_count()
    sys.meta_path.insert(0, _FlagKeeper())


def _choose_cpus() -> None:
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ.pop("JAX_PLATFORM_NAME", None)  # its forerunner, which JAX still reads


def keep_device_count() -> None:
    """Add the flag again, since scripts overwrite XLA_FLAGS. A count of their own stands."""
    flags = flags_in_force()
    if _requested and _FLAG not in map(name_of, flags):
        os.environ["XLA_FLAGS"] = " ".join([*flags, f"--{_FLAG}={_requested}"])


class _FlagKeeper(MetaPathFinder):
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "jax":
            _choose_cpus()
            keep_device_count()
