"""This very jax-compat, for another environment. An index may not have it."""

import importlib.metadata
import json
import zipfile
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[2]
#: In a checkout as in an installation.
_BESIDE_PACKAGE = ("_jax_compat.py", "jax_compat.pth")
#: Holds `requirement`. The installer's own record would name our wheel, which is soon deleted.
_ORIGIN = "origin.txt"


def pack_wheel(folder: Path, version: str) -> Path:
    """Of the files that are running, since the folder or wheel they came from may be gone."""
    wheel, info = (
        folder / f"jax_compat-{version}-py3-none-any.whl",
        f"jax_compat-{version}.dist-info",
    )
    texts = {
        "METADATA": f"Metadata-Version: 2.1\nName: jax-compat\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\njax-compat = _jax_compat.__main__:main\n",
        _ORIGIN: requirement(version),
    }
    files = {
        f"compat/{file.relative_to(_PACKAGE).as_posix()}": file.read_bytes()
        for file in _PACKAGE.rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    files.update({name: (_PACKAGE.parent / name).read_bytes() for name in _BESIDE_PACKAGE})
    files.update({f"{info}/{name}": text.encode() for name, text in texts.items()})
    record = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in {**files, f"{info}/RECORD": record.encode()}.items():
            archive.writestr(name, content)
    return wheel


def requirement(version: str) -> str:
    """Where it came from, as a line of a requirements file."""
    beside = importlib.metadata.distributions(name="jax-compat", path=[str(_PACKAGE.parent)])
    if not (installed := next(iter(beside), None)):
        return f"jax-compat @ {_PACKAGE.parent.as_uri()}"
    if line := installed.read_text(_ORIGIN):
        return line
    if not (text := installed.read_text("direct_url.json")):
        return f"jax-compat=={version}"
    origin = json.loads(text)
    if vcs := origin.get("vcs_info"):
        return f"jax-compat @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"jax-compat @ {origin['url']}"
