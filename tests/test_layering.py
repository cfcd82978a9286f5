"""Imports point one way, and each part keeps to what it may know."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import compat

PACKAGE = Path(compat.__file__).parent

#: A part may import only from the lines below its own.
LAYERS = [
    ["__main__"],
    ["_cli"],
    ["_port"],
    ["_verify"],
    ["__init__", "_child"],
    ["_environments", "_migration", "_revival"],
    ["legacy"],
    ["_config"],
    ["_moves", "_usage"],
    ["nn"],
    ["global_device_array", "maps", "random"],
    ["_maps"],
    ["_arrays", "_named"],
    ["_lowering"],
    ["_resources"],
    ["_seam"],
    ["_errors", "_former_names", "_interruption", "_settings", "stdlib"],
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}
WITHOUT_JAX = {
    "_environments",
    "_interruption",
    "_migration",
    "_moves",
    "_settings",
    "_usage",
    "stdlib",
}


def part_of(file):
    return file.relative_to(PACKAGE).parts[0].removesuffix(".py")


def nodes_in(part):
    for file in sorted(PACKAGE.rglob("*.py")):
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
            name = path.split(".")[1]
            yield where, name if name in DEPTH else "__init__"


def test_every_part_has_a_layer():
    assert set(map(part_of, PACKAGE.rglob("*.py"))) == set(DEPTH)


@pytest.mark.parametrize("part", DEPTH)
def test_imports_point_down(part):
    others = [(where, other) for where, other in parts_imported_by(part) if other != part]
    assert [(where, other) for where, other in others if DEPTH[other] <= DEPTH[part]] == []


@pytest.mark.parametrize("part", [part for part in DEPTH if part != "_seam"])
def test_only_the_seam_touches_private_jax(part):
    touches = [where for where, path in imports_of(part) if re.match(r"jax\.(.*\.)?_|jaxlib", path)]
    for file, node in nodes_in(part):
        match node:
            case ast.Attribute(attr="_src"):
                touches.append(place(file, node))
            # The table names the private paths of old releases.
            case ast.Constant(value=str(text)) if "jax._src" in text and part != "_moves":
                touches.append(place(file, node))
    assert touches == []


@pytest.mark.parametrize("part", sorted(WITHOUT_JAX))
def test_part_imports_no_jax(part):
    assert not {path.partition(".")[0] for _, path in imports_of(part)} & {"jax", "jaxlib", "numpy"}
    assert {other for _, other in parts_imported_by(part)} <= WITHOUT_JAX


def test_fix_runs_where_jax_cannot_be_imported():
    program = (
        "import sys; sys.modules['jax'] = sys.modules['numpy'] = None;"
        "from compat._cli import main; sys.exit(main(['fix', '-']))"
    )
    fixed = subprocess.check_output(
        [sys.executable, "-c", program],
        input="from jax import soft_pmap\n",
        text=True,
    )
    assert fixed == "from compat import soft_pmap\n"
