"""Virtual CPU devices for `--devices`, and the reading of `XLA_FLAGS`."""

import os
import re
import sys
from importlib.abc import MetaPathFinder
from pathlib import Path

#: As XLA reads it: a value may be quoted, and the first word that is no flag ends the list.
_ONE_FLAG = re.compile(r"""\s*(-[^\s=]*(?:=(?:'[^']*'|"(?:\\.|[^"\\])*"|\S*))?)""")
_FLAG = "xla_force_host_platform_device_count"
_requested: int | None = None


def flags_in_force() -> list[str]:
    """The flags that XLA would read from the variable, or from the file that it names."""
    text = os.environ.get("XLA_FLAGS", "")
    if os.path.isfile(text):
        text = Path(text).read_text()
    flags, position = [], 0
    while flag := _ONE_FLAG.match(text, position):
        flags.append(flag[1])
        position = flag.end()
    return flags


def name_of(flag: str) -> str:
    return flag.partition("=")[0].lstrip("-")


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
