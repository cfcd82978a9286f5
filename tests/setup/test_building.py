"""Packages that have no wheel."""

import io
import sys
import tarfile

import pytest
from setup.index import Index, wheel

from compat._commands.setup.uv import Release, Uv

BACKEND = """
import shutil
def build_wheel(folder, *args, **kwargs):
    assert __version__ == "70.0", "No module named 'pkg_resources'"
    shutil.copy(name := "aged-1.0-py3-none-any.whl", folder)
    return name
"""


def source_distribution():
    name, built = wheel("aged", "1.0", "py3-none-any", [])
    project = b'[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools"\n'
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path, data in {name: built, "pyproject.toml": project}.items():
            entry = tarfile.TarInfo(f"aged-1.0/{path}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return content.getvalue()


@pytest.mark.parametrize("by_url", [False, True])
def test_a_package_is_installed_with_the_tools_that_could_build_it(by_url, tmp_path, monkeypatch):
    pytest.importorskip("uv")
    index = Index()
    index.publish("setuptools==70.0", "2024-05-01", source=BACKEND)
    index.publish("setuptools==82.0", "2026-02-01", source=BACKEND)
    index.add_file("aged", "2022-01-01", "aged-1.0.tar.gz", source_distribution())
    for name, value in {"DEFAULT_INDEX": index.url, "NO_CONFIG": "1", "NO_CACHE": "1"}.items():
        monkeypatch.setenv(f"UV_{name}", value)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    uv = Uv(tmp_path)
    uv.python = sys.executable
    if by_url:
        (archive := tmp_path / "aged-1.0.tar.gz").write_bytes(source_distribution())
        aged = Release("aged", url=archive.as_uri())
    else:
        aged = Release("aged", "1.0")
        assert uv.can_build(aged)
    uv.install([aged, "setuptools==82.0"], "--target", tmp_path / "site")
    assert {"aged", "setuptools"} <= {each.name for each in (tmp_path / "site").iterdir()}
    index.shutdown()
