import json
import os
import sys
import textwrap
from datetime import datetime, timezone
from pathlib import Path

import packaging
import pytest
from setup.index import NEW_PYTHONS, OLD_PYTHONS, Index

from compat._commands import main
from compat._commands.setup import machine

LAST_CHANGE = datetime(2021, 7, 1, tzinfo=timezone.utc)
#: The runner would find nothing to patch in a made-up JAX, and fail.
NOT_TO_BE_PATCHED = """
import sys
sys.modules["_jax_compat._runtime.installation"].installer._watcher._wanted.clear()
"""


@pytest.fixture
def repository(tmp_path):
    """Writes files into a folder that was last changed in the middle of 2021."""
    folder = tmp_path / "old repo"

    def repository(files):
        for name, text in {"train.py": "", **files}.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
            os.utime(path, (LAST_CHANGE.timestamp(),) * 2)
        return folder

    return repository


@pytest.fixture(scope="session")
def index():
    pytest.importorskip("uv")
    index = Index()
    publish = index.publish
    for name in ("absl-py", "six"):
        publish(f"{name}==1.16.0", "2021-01-01")
    publish("setuptools==70.0.0", "2021-01-01")
    real = Path(packaging.__file__).parent  # the runner imports it
    files = {
        f"packaging/{file.relative_to(real)}": file.read_text("utf-8")
        for file in real.rglob("*.py")
    }
    publish("packaging==24.0", "2024-03-01", files=files)
    publish("typing-extensions==4.12.2", "2021-01-01")
    for name in ("uv", "pyyaml", "filelock", "platformdirs", "tomli"):
        publish(f"{name}==24.0", "2024-03-01")
    for release in ("psutil==6.0", "libcst==1.4", "pathspec==0.12.1"):
        publish(release, "2024-06-01")
    publish("pathspec==0.8.0", "2020-04-01")
    for name in ("numpy", "scipy"):
        publish(f"{name}==1.19.5", "2021-01-01", OLD_PYTHONS)
        publish(f"{name}==2.0.0", "2024-08-01", NEW_PYTHONS)
        publish(f"{name}==2.1.0", "2024-09-01", NEW_PYTHONS)
    publish("jax==0.2.12", "2021-04-01", requires=["numpy", 'old-libtpu; extra == "tpu"'])
    publish("jax==0.2.16", "2021-06-23", requires=["numpy"])
    publish("jax==0.3.0", "2022-02-10", requires=["numpy"])
    for version, day in [("0.6.2", "2025-06-17"), ("0.7.2", "2025-09-16")]:
        needs = [f"jaxlib=={version}", "numpy>=2", 'libtpu; extra == "tpu"']
        needs.append(f'jax-cuda12-plugin=={version}; extra == "cuda12"')
        publish(f"jax=={version}", day, requires=needs, source=NOT_TO_BE_PATCHED)
        publish(f"jaxlib=={version}", day, NEW_PYTHONS)
    publish("jax-cuda12-plugin==0.6.2", "2025-06-17")
    publish("libtpu==0.1", "2025-01-01")
    publish("layers==1.0", "2021-01-01", requires=["jax<0.3", "jaxlib", "numpy<1.20", "helper"])
    publish("layers==1.1", "2021-06-01", requires=["jax<0.3", "helper"])
    publish("layers==2.0", "2025-01-01", requires=["jax>=0.6"])
    publish("helper==1.0", "2021-01-01")
    publish("helper==2.0", "2023-01-01")
    publish("helper==3.0", "2025-01-01")
    publish("fast==1.0", "2021-01-01", OLD_PYTHONS, ["gone-with-the-old"])
    publish("fast==2.0", "2023-01-01", NEW_PYTHONS, ["numpy"])
    publish("fast==3.0", "2024-06-20", NEW_PYTHONS, ["numpy", "helper>=2"])
    publish("fast==4.0", "2025-01-01", NEW_PYTHONS, ["numpy"])
    publish("abandoned==1.0", "2021-01-01", OLD_PYTHONS)
    publish("wandb==0.10.0", "2021-01-01")
    publish("wandb==0.17.3", "2024-06-24")
    publish("wandb==0.20.0", "2025-06-01")
    publish("gin-config==0.3", "2020-01-01")
    publish("gin-config==0.4", "2021-01-01")
    rows = [("python-helper", "helper", "helper"), ("a", "layers", "who"), ("b", "rare", "rare")]
    table = {row[0]: dict(zip(("conda_name", "pypi_name", "import_name"), row)) for row in rows}
    files = {"conda_pypi/grayskull_pypi_mapping.json": json.dumps(table)}
    publish("conda-pypi==0.13.1", "2026-01-01", files=files)
    yield index
    index.shutdown()
    index.server_close()


@pytest.fixture
def setup(index, tmp_path, tmp_path_factory, monkeypatch, capsys):
    """Gives the exit code and all that was printed."""
    for name in [name for name in os.environ if name.startswith("UV_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "uv"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.getbasetemp()))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    # Whatever this machine has, the tests' has no accelerator.
    monkeypatch.setattr(machine, "_PCI", tmp_path / "pci")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvidia-smi").write_text("#!/bin/sh\nexit 9")
    (tmp_path / "bin/nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)

    def setup(folder, *options):
        try:
            code = main(["setup", str(folder), "--python", sys.executable, *options])
        except SystemExit as stop:
            code = stop.code
        return code, "".join(capsys.readouterr())

    return setup
