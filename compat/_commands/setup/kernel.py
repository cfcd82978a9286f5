"""A Jupyter kernel that starts under the runner."""

import json
import os
import re
import subprocess
import tempfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from .errors import SetupError
from .making import program_in

_KERNELS = "import sys; from jupyter_client.kernelspec import KernelSpecManager as Kernels; "
_LIST = _KERNELS + "import json; print(json.dumps(Kernels().get_all_specs()))"
_INSTALL = _KERNELS + "Kernels().install_kernel_spec(sys.argv[1], sys.argv[2], user=True)"


def register(environment: Path) -> str:
    """For this user's Jupyter, wherever that is installed. Gives the name that it shows."""
    program = str(program_in(environment, "jax-compat"))
    kernels = json.loads(_jupyter(environment, _LIST))
    programs = {name: "".join(each["spec"]["argv"][:1]) for name, each in kernels.items()}
    name, title = names_for(environment.parent, program, programs)
    launch = ["run", "-m", "ipykernel_launcher", "-f", "{connection_file}", "--ext=_jax_compat"]
    with tempfile.TemporaryDirectory() as folder:
        spec = {"argv": [program, *launch], "display_name": title, "language": "python"}
        Path(folder, "kernel.json").write_text(json.dumps(spec), encoding="utf-8")
        _jupyter(environment, _INSTALL, folder, name)
    return title


def names_for(folder: Path, program: str, programs: Mapping[str, str]) -> tuple[str, str]:
    """For Jupyter and for the user. Another folder's kernel of that name stays, if it works."""
    name = "jax-compat-" + re.sub(r"[^A-Za-z0-9]+", "-", folder.name).lower()
    other = programs.get(name, program)
    if other == program or not os.path.exists(other):
        return name, f"{folder.name} (jax-compat)"
    return f"{name}-{zlib.crc32(os.fsencode(folder)):08x}", f"{folder} (jax-compat)"


def _jupyter(environment: Path, source: str, *arguments: str) -> str:
    command = [str(program_in(environment, "python")), "-I", "-c", source, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SetupError(f"the environment is made, but its kernel is not:\n{done.stderr.strip()}")
    return done.stdout
