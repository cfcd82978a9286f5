"""Python source, built line by line. Whatever comes from the user's code goes in as a literal."""

import ast
import keyword
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .... import _jax

_WIDTH = 92

#: What a name that the source uses takes to import.
_IMPORTS = {
    "jax": "import jax",
    "jnp": "import jax.numpy as jnp",
    "np": "import numpy as np",
    "lax": "from jax import lax",
    "multihost_utils": "from jax.experimental import multihost_utils",
    "shard_map": "from jax.experimental.shard_map import shard_map",
    "Mesh": "from jax.sharding import Mesh",
    "NamedSharding": "from jax.sharding import NamedSharding",
    "P": "from jax.sharding import PartitionSpec as P",
}

HELPERS = {
    "over": '''
        def over(f, prefix, tree):
            """Apply f to each leaf, and to the entry of the prefix that covers it."""
            each = lambda entry, subtree: jax.tree.map(lambda x: f(x, entry), subtree)
            return jax.tree.map(each, prefix, tree, is_leaf=lambda entry: entry is None)
    ''',
    "dims": """
        def dims(spec):
            return tuple(dim for dim, axis in enumerate(spec) if axis is not None)
    """,
    "on": """
        def on(*axes):
            return NamedSharding(mesh, P(*axes))
    """,
    "in_blocks": '''
        def in_blocks(f, in_axes, out_axes, block, size=None):
            """Like vmap, but for a block of rows at a time."""

            def looped(*args):
                sizes = over(lambda x, axis: axis if axis is None else x.shape[axis], in_axes, args)
                (rows,) = {*jax.tree.leaves([sizes, size])}
                row = lambda i: lambda x, axis: x if axis is None else jnp.take(x, i, axis)
                one = lambda i: f(*over(row(i), in_axes, args))
                results = lax.map(one, jnp.arange(rows), batch_size=block(rows))
                place = lambda x, axis: x[0] if axis is None else jnp.moveaxis(x, 0, axis)
                return over(place, out_axes, results)

            return looped
    ''',
    "join": '''
        def join(tree, specs):
            """A leaf's spec is the first whose key its path ends with."""

            def joined(path, x):
                spec = next(specs[end] for end in specs if jax.tree_util.keystr(path).endswith(end))
                to_global = multihost_utils.host_local_array_to_global_array
                return to_global(x, mesh, spec) if isinstance(x, (jax.Array, np.ndarray)) else x

            return jax.tree_util.tree_map_with_path(joined, tree)
    ''',
    "constrain": '''
        def constrain(tree, specs):
            """A leaf's spec is the first whose key its path ends with."""

            def constrained(path, x):
                spec = next(specs[end] for end in specs if jax.tree_util.keystr(path).endswith(end))
                is_free = spec is None or not isinstance(x, jax.Array)
                return x if is_free else lax.with_sharding_constraint(x, NamedSharding(mesh, spec))

            return jax.tree_util.tree_map_with_path(constrained, tree)
    ''',
}


def can_write(value: Any) -> bool:
    if type(value) in (tuple, frozenset):
        return all(map(can_write, value))
    return value is None or type(value) in (str, bytes, int, bool)


def literal(value: Any) -> str:
    assert can_write(value)
    if isinstance(value, tuple):
        return bracketed("(", map(literal, value), ")", is_tuple=True)
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and not {*value} & {'"', "'"} else text


def identifier(text: str, taken: Iterable[str] = ()) -> str:
    """A name like `text` that hides nothing which the source uses."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_") or "value"
    stem = f"_{stem}" if stem[0].isdigit() else stem
    taken = {*taken, *_IMPORTS, *HELPERS, *keyword.kwlist}
    candidates = (stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in candidates if name not in taken)


def bracketed(start: str, items: Iterable[str], end: str, is_tuple: bool = False) -> str:
    """On one line if it is short, or else with a line for each item."""
    items = list(items)
    line = ", ".join(items) + "," * (is_tuple and len(items) == 1)
    if "\n" not in line and len(start + line) < _WIDTH - 14:
        return start + line + end
    if "\n" not in line and len(line) < _WIDTH - 8:
        return f"{start}\n    {line.removesuffix(',')},\n{end}"
    return "\n".join([start, *(indented(f"{item},") for item in items), end])


def call(function: str, *args: str, **keywords: str | None) -> str:
    given = [f"{name}={value}" for name, value in keywords.items() if value is not None]
    return bracketed(f"{function}(", [*args, *given], ")")


def indented(text: str) -> str:
    return "\n".join(f"    {line}" if line else "" for line in text.split("\n"))


def function(name: str, parameters: str, body: Sequence[str]) -> str:
    """With a blank line on either side."""
    inside = re.sub(r"\n{3,}", "\n\n", "\n".join(body)).strip("\n")
    return f"\ndef {name}({parameters}):\n{indented(inside)}\n"


@dataclass
class Body:
    """The statements that build a port, each wrapping the callable that the last one made."""

    statements: list[str] = field(default_factory=list)
    current: str = "fun"
    helpers: set[str] = field(default_factory=set)

    def add(self, *statements: str) -> None:
        self.statements += statements

    def assign(self, name: str, expression: str) -> None:
        self.add(f"{name} = {expression}")
        self.current = name

    def define(self, name: str, statements: Sequence[str], parameters: str = "*args") -> None:
        self.add(function(name, parameters, statements))
        self.current = name

    def fresh(self, name: str) -> str:
        return identifier(name, re.findall(r"\w+", "\n".join(self.statements)))

    def helper_definitions(self) -> list[str]:
        return [textwrap.dedent(text) for name, text in HELPERS.items() if name in self.helpers]


def shard_map(per_device: str) -> str:
    """Its check is off, since that would change the gradients taken in the body."""
    name, check = _jax.SHARD_MAP_IN_SOURCE
    specs = {"in_specs": "in_specs", "out_specs": "out_specs", check: "False"}
    return call(name, per_device, mesh="mesh", **specs)


def with_imports(code: str) -> str:
    used = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    imports = "\n".join(line for name, line in _IMPORTS.items() if name in used)
    return f"{imports}\n\n\n{code}".replace(
        "import Mesh\nfrom jax.sharding import NamedSharding", "import Mesh, NamedSharding", 1
    )
