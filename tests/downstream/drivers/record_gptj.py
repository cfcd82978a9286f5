"""Stores what GPT-J's own scripts log under the real JAX 0.2.12, which must be what runs this.

python record_gptj.py CHECKOUT
"""

import json
import os
import sys
import tempfile
from importlib.metadata import version

from gptj.workspace import RECORDED, Workspace
from support import CHECKOUT

if version("jax") != "0.2.12":
    sys.exit(f"This is JAX {version('jax')}, not 0.2.12. Run `nox -s record_gptj -- CHECKOUT`.")
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"

with tempfile.TemporaryDirectory() as folder:
    workspace = Workspace(folder, CHECKOUT.resolve(), [sys.executable])
    workspace.create_records()
    series = workspace.train_in_float32()
releases = {name: version(name) for name in ("jax", "jaxlib", "dm-haiku", "optax")}
RECORDED.write_text(json.dumps({"releases": releases, "series": series}, indent=1) + "\n")
