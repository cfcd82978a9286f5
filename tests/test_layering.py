"""Imports point one way, and each part keeps to what it may know."""

import ast
import functools
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import compat

PACKAGE = Path(compat.__file__).parent
FILES = sorted(PACKAGE.rglob("*.py"))

#: A part may import only from the lines below its own. A module is in the longest part that fits.
LAYERS = [
    ["__main__"],
    ["_commands"],
    ["_commands.port"],
    ["_commands.verify"],
    ["_commands.setup"],
    ["_commands.scan_and_fix"],
    ["_commands.run"],
    ["_commands.environment_record"],
    ["", "_child"],
    ["_runtime"],
    ["legacy"],
    ["_runtime.config"],
    ["_catalog", "_runtime.usage"],
    ["nn"],
    ["global_device_array", "maps", "random"],
    ["_engine", "_engine.maps"],
    ["_engine.arrays", "_engine.named"],
    ["_engine.lowering"],
    ["_engine.resources"],
    ["_jax"],
    ["_errors", "_former_names", "_interruption", "_paths", "_settings", "stdlib"],
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}
WITHOUT_JAX = {"_catalog", "_commands.scan_and_fix", "_commands.setup", "_runtime.usage"}
WITHOUT_JAX |= {
    "_commands.environment_record",
    "_commands.run",
    "_interruption",
    "_paths",
    "_settings",
    "stdlib",
}
NEEDING_JAX = ("_engine", "_jax", "_runtime.config", "legacy", "nn", "maps", "random", "global_")


def part_holding(path):
    return max((part for part in DEPTH if f"{path}.".startswith(f"{part}.")), key=len, default="")


@functools.cache
def part_of(file):
    return part_holding(".".join(file.relative_to(PACKAGE).with_suffix("").parts))


def nodes_in(part):
    for file in FILES:
        if part_of(file) == part:
            yield from ((file, node) for node in ast.walk(ast.parse(file.read_bytes())))


def place(file, node):
    return f"{file.relative_to(PACKAGE)}:{node.lineno}"


def imports_of(part):
    """The place and the dotted path of each import, those inside functions too."""
    for file, node in nodes_in(part):
        if isinstance(node, ast.Import):
            yield from ((place(file, node), alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = ".".join(file.parent.relative_to(PACKAGE.parent).parts)
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((place(file, node), f"{module}.{alias.name}") for alias in node.names)


def parts_imported_by(part):
    for where, path in imports_of(part):
        if path.startswith("compat."):
            yield where, part_holding(path.removeprefix("compat."))


def test_every_part_has_a_layer():
    assert set(map(part_of, FILES)) == set(DEPTH)
    assert [file for file in FILES if not part_of(file)] == [PACKAGE / "__init__.py"]


@pytest.mark.parametrize("part", DEPTH)
def test_imports_point_down(part):
    others = [(where, other) for where, other in parts_imported_by(part) if other != part]
    assert [(where, other) for where, other in others if DEPTH[other] <= DEPTH[part]] == []


@pytest.mark.parametrize("part", [part for part in DEPTH if part != "_jax"])
def test_only_the_jax_layer_touches_private_jax(part):
    touches = [where for where, path in imports_of(part) if re.match(r"jax\.(.*\.)?_|jaxlib", path)]
    for file, node in nodes_in(part):
        match node:
            case ast.Attribute(attr="_src"):
                touches.append(place(file, node))
            # The catalog names the private paths of old releases.
            case ast.Constant(value=str(text)) if "jax._src" in text and part != "_catalog":
                touches.append(place(file, node))
    assert touches == []


@pytest.mark.parametrize("part", sorted(WITHOUT_JAX))
def test_part_imports_no_jax(part):
    assert not {path.partition(".")[0] for _, path in imports_of(part)} & {"jax", "jaxlib", "numpy"}
    assert not [other for _, other in parts_imported_by(part) if other.startswith(NEEDING_JAX)]


def test_fix_runs_where_jax_cannot_be_imported():
    program = (
        "import sys; sys.modules['jax'] = sys.modules['numpy'] = None;"
        "from compat._commands import main; sys.exit(main(['fix', '-']))"
    )
    fixed = subprocess.check_output(
        [sys.executable, "-c", program],
        input="from jax import soft_pmap\n",
        text=True,
    )
    assert fixed == "from compat import soft_pmap\n"
