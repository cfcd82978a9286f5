"""Virtual CPU devices for `--devices`."""

import os
import re
import sys
from importlib.abc import MetaPathFinder

_FLAG = "--xla_force_host_platform_device_count"


def request_cpu_devices(count: int) -> None:
    os.environ.setdefault("JAX_PLATFORMS", "cpu")
    os.environ.pop("JAX_NUM_CPU_DEVICES", None)
    os.environ["XLA_FLAGS"] = re.sub(rf"{_FLAG}=\S*", "", os.environ.get("XLA_FLAGS", ""))
    keeper = _FlagKeeper(count)
    keeper.add_flag()
    sys.meta_path.insert(0, keeper)


class _FlagKeeper(MetaPathFinder):
    """Adds the flag again as JAX is imported, since scripts overwrite XLA_FLAGS before that."""

    def __init__(self, count: int) -> None:
        self._count = count

    def add_flag(self) -> None:
        flags = os.environ.get("XLA_FLAGS", "")
        if _FLAG not in flags:
            os.environ["XLA_FLAGS"] = f"{flags} {_FLAG}={self._count}".strip()

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "jax":
            self.add_flag()
