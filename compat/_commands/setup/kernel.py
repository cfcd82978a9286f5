"""A Jupyter kernel that starts under the runner."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from .errors import SetupError
from .making import program_in

_INSTALL = (
    "import sys; from jupyter_client.kernelspec import KernelSpecManager as Kernels; "
    "Kernels().install_kernel_spec(sys.argv[1], sys.argv[2], user=True)"
)


def register(environment: Path) -> str:
    """For this user's Jupyter, wherever that is installed. Gives the name that it shows."""
    title = f"{environment.parent.name} (jax-compat)"
    launch = ["run", "-m", "ipykernel_launcher", "-f", "{connection_file}", "--ext=_jax_compat"]
    argv = [str(program_in(environment, "jax-compat")), *launch]
    name = "jax-compat-" + re.sub(r"[^A-Za-z0-9]+", "-", environment.parent.name)
    with tempfile.TemporaryDirectory() as folder:
        spec = {"argv": argv, "display_name": title, "language": "python"}
        Path(folder, "kernel.json").write_text(json.dumps(spec), encoding="utf-8")
        command = [str(program_in(environment, "python")), "-I", "-c", _INSTALL, folder, name]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SetupError(f"the environment is made, but its kernel is not:\n{done.stderr.strip()}")
    return title
