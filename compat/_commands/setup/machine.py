"""The platform and the accelerator that an environment is for."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

_PCI = Path("/sys/bus/pci/devices")
#: The PCI ids of Google, and of its TPUs. Its disks and network cards have others.
_GOOGLE = 0x1AE0
_TPUS = {0x27, 0x56, 0x5E, 0x62, 0x63, 0x6F, 0x76, 0x7C, 0x83}
_OLDEST_DRIVER_FOR_CUDA_12 = 525


@dataclass(frozen=True)
class Platform:
    #: What uv calls it, and what environment markers say there.
    triple: str
    sys_platform: str
    platform_system: str
    platform_machine: str

    @property
    def markers(self) -> dict[str, str]:
        os_name = "nt" if self.sys_platform == "win32" else "posix"
        return {**vars(self), "os_name": os_name}


PLATFORMS = {
    "linux": Platform("x86_64-manylinux_2_31", "linux", "Linux", "x86_64"),
    "linux-arm": Platform("aarch64-manylinux_2_31", "linux", "Linux", "aarch64"),
    "macos": Platform("aarch64-apple-darwin", "darwin", "Darwin", "arm64"),
    "windows": Platform("x86_64-pc-windows-msvc", "win32", "Windows", "AMD64"),
}


def find_accelerator() -> tuple[str | None, str]:
    """JAX's extra for this machine, and why. No device is opened, as a job may be using it."""
    if any(map(_is_tpu, _PCI.glob("*"))):
        return "tpu", "this machine has a TPU"
    if not (driver := _nvidia_driver()):
        return None, "no NVIDIA GPU or TPU was found"
    if driver < _OLDEST_DRIVER_FOR_CUDA_12:
        return None, f"NVIDIA's driver {driver} is too old for CUDA 12"
    return "cuda12", "this machine has an NVIDIA GPU"


def _is_tpu(device: Path) -> bool:
    try:
        vendor, model = (int((device / name).read_text(), 16) for name in ("vendor", "device"))
    except OSError:
        return False
    return vendor == _GOOGLE and model in _TPUS


def _nvidia_driver() -> int | None:
    if not (program := shutil.which("nvidia-smi")):
        return None
    command = [program, "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        return int(subprocess.check_output(command, text=True, timeout=30).partition(".")[0])
    except (OSError, subprocess.SubprocessError, ValueError):  # it is installed, but has no GPU
        return None
