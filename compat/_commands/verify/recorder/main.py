"""The recorder's command line."""

from __future__ import annotations

import argparse
import functools
import json
import linecache
import os
import runpy
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import DISK_BUDGET
from .children import watch_children
from .writer import Recorder


class _CpuDevices:
    """Sets the flag as JAX is imported, since scripts overwrite XLA_FLAGS before that."""

    def __init__(self, count: int) -> None:
        self._flag = f"--xla_force_host_platform_device_count={count}"

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        flags = os.environ.get("XLA_FLAGS", "")
        if name == "jax" and "platform_device_count" not in flags:
            os.environ["XLA_FLAGS"] = f"{self._flag} {flags}"


def use_cpu_devices(count: int | None, *, is_child: bool = False) -> None:
    """A child keeps what the program has put in its environment."""
    if count and not is_child:
        os.environ.update(JAX_PLATFORMS="cpu", JAX_PLATFORM_NAME="cpu")
        flags = os.environ.get("XLA_FLAGS", "").split()
        os.environ["XLA_FLAGS"] = " ".join(f for f in flags if "platform_device_count" not in f)
    if count:
        sys.meta_path.insert(0, _CpuDevices(count))


class _NoColabTpu:
    """Away from Colab, `setup_tpu` can only fail. This one leaves the devices as they are."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        is_away = name == "jax.tools.colab_tpu" and "COLAB_TPU_ADDR" not in os.environ
        return ModuleSpec(name, self) if is_away else None  # type: ignore[arg-type]

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        module.setup_tpu = lambda tpu_driver_version=None: None


def _run_cells(file: str) -> None:
    with open(file, encoding="ascii") as stream:
        cells = json.load(stream)
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module)["display"] = lambda *shown, **options: print(*shown)
    for name, source in cells.items():
        linecache.cache[name] = len(source), None, source.splitlines(True), name  # for tracebacks
        exec(compile(source, name, "exec", dont_inherit=True), vars(module))


def run_program(command: list[str], is_module: bool, cells: str | None = None) -> None:
    """For a notebook, `cells` is the file that `verify` has made of it."""
    sys.argv = command
    if cells:
        sys.path[0] = os.getcwd()
        _run_cells(cells)
    elif is_module:
        sys.path[0] = os.getcwd()
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(os.path.realpath(command[0]))
        runpy.run_path(os.path.abspath(command[0]), run_name="__main__")


def main() -> None:
    parser = argparse.ArgumentParser(description="Record a program's calls.", allow_abbrev=False)
    add = parser.add_argument
    add("--output", metavar="FILE", required=True, help="the recording to write")
    add("--devices", metavar="N", type=int, help="run on N virtual CPU devices")
    add("--calls", metavar="N", type=int, help="stop after N calls")
    add("--disk-budget", metavar="GB", type=float, default=DISK_BUDGET,
        help="store only summaries of large arrays past this size of file")  # fmt: skip
    add("-m", dest="is_module", action="store_true", help="run a module instead of a script")
    add("--cells", help=argparse.SUPPRESS)
    add("command", nargs=argparse.REMAINDER, help="the script or module, and its arguments")
    arguments = parser.parse_args()
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command or not (arguments.is_module or os.path.exists(command[0])):
        parser.error("give a script that exists, or -m and a module")
    if command[0].endswith(".ipynb") and not (arguments.cells or arguments.is_module):
        parser.error("export the notebook as a script first, or use `jax-compat verify --record`")
    use_cpu_devices(arguments.devices)
    sys.meta_path.insert(0, _NoColabTpu())
    options = {
        "output": os.path.abspath(arguments.output),
        "calls": arguments.calls,
        "disk_budget": arguments.disk_budget,
    }
    recorder = Recorder(**options)
    recorder.watch()
    watch_children(recorder, os.path.abspath(__file__), {**options, "devices": arguments.devices})
    recorder.run(functools.partial(run_program, command, arguments.is_module, arguments.cells))


def watch_child(options: dict[str, Any]) -> None:
    use_cpu_devices(options.pop("devices"), is_child=True)
    Recorder(**options).watch()


if __name__ == "__main__":
    main()
