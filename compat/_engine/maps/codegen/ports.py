"""A function that takes the body of one map, written from that map's definition."""

from dataclasses import dataclass
from typing import Any

import jax
from jax.sharding import NamedSharding
from packaging.version import Version

from ...._settings import DEFAULT_VERSION, settings
from ...resources import SerialLoop, thread_resources
from ..shardings import UNSPECIFIED
from ..trees import Prefix
from . import helpers
from .literals import bracketed, device_list, identifier, indented, literal

#: A pjit's prefix with more specs than this is shortened where all below a node are the same.
_LONGEST_PREFIX = 12


@dataclass(frozen=True)
class Port:
    #: What it would like to be called, its parameters after `fun`, and its statements.
    name: str
    parameters: str
    statements: str

    def definition(self, name: str, helpers_within: str = "") -> str:
        body = "\n\n".join(filter(None, [helpers_within, self.statements]))
        return f"def {name}(fun, {self.parameters}, **options):\n{indented(body)}\n"

    def standing_alone(self) -> str:
        """Imports of JAX and NumPy, and one function, which holds all else that it needs."""
        version = settings.old_version or Version(DEFAULT_VERSION)
        imports, text = helpers.imports_and_definitions(helpers.names_in(self.statements), version)
        of_python, _, of_libraries = imports.rpartition("\n\n")
        within = f"{of_python}\n\n{text}".replace("\n\n\n", "\n\n")
        return f"{of_libraries}\n\n\n{self.definition(self.name, within)}"


def port_of(kind: str, body_name: str, definition: Any, mesh: Any) -> Port:
    """`mesh` is the one in scope at a call. Raises NoPlainForm."""
    arguments = _ARGUMENTS[kind](definition)
    given = jax.tree.leaves([arguments.get("in_shardings"), arguments.get("out_shardings")])
    mesh = next((x.mesh for x in given if isinstance(x, NamedSharding)), mesh)
    mesh, devices = arguments.pop("mesh", mesh), arguments.pop("devices", None)
    if donated := getattr(definition, "donated", ()):
        arguments["donate_argnums"] = tuple(slot for slot in donated if isinstance(slot, int))
        arguments["donate_argnames"] = tuple(s for s in donated if isinstance(s, str)) or _DEFAULT
    written = {name: literal(x, mesh) for name, x in arguments.items() if x is not _DEFAULT}

    parameter = "devices" if kind.endswith("pmap") else "mesh"
    statements = []
    if parameter == "mesh" and mesh:
        statements.append(f"mesh = mesh or {literal(mesh)}")
    elif devices:
        statements.append(f"devices = {device_list(devices)} if devices is None else devices")
    keywords = [f"{name}={text}" for name, text in {**written, parameter: parameter}.items()]
    statements.append(f"definition = {bracketed('dict(', keywords, ')')}")
    statements.append(f"return {kind}(fun, **definition | options)")
    name = identifier(f"{body_name}_{kind}", helpers.all_names())
    return Port(name, f"{parameter}=None", "\n".join(statements))


#: Stands for an argument that need not be written.
_DEFAULT = object()


def _tree(prefix: Prefix) -> Any:
    return prefix.tree.unflatten(prefix.specs)


def _unless(default: Any, value: Any) -> Any:
    return _DEFAULT if type(value) is type(default) and value == default else value


def _of_xmap(xmap: Any) -> dict[str, Any]:
    loops = {name: SerialLoop(length) for name, length in thread_resources.env.loops}
    resources: Any = {name: tuple(loops.get(r, r) for r in on) for name, _, on in xmap.names if on}
    resources = {name: on if on[1:] else on[0] for name, on in resources.items()}
    sizes = {name: size for name, size, _ in xmap.names if size is not None}
    return {
        "in_axes": _tree(xmap.in_axes),
        "out_axes": _tree(xmap.out_axes),
        "axis_resources": _unless({}, resources),
        "axis_sizes": _unless({}, sizes),
    }


def _of_soft_pmap(pmap: Any) -> dict[str, Any]:
    return {
        "axis_name": _unless(None, pmap.axis_name),
        "in_axes": _unless(0, _tree(pmap.in_axes)),
        "backend": _unless(None, getattr(pmap, "where", pmap).backend),
    }


def _of_pmap(pmap: Any) -> dict[str, Any]:
    return _of_soft_pmap(pmap) | {
        "out_axes": _unless(0, _tree(pmap.out_axes)),
        "static_broadcasted_argnums": _unless((), pmap.static),
        "devices": pmap.where.devices,
    }


def _of_pjit(pjit: Any) -> dict[str, Any]:
    def specs(prefix: Prefix) -> Any:
        if len(prefix.specs) <= _LONGEST_PREFIX:
            return _unless(UNSPECIFIED, _tree(prefix))
        distinct = lambda node: {*jax.tree.leaves(node, lambda x: x is None)}
        is_even = lambda node: len(distinct(node)) == 1
        return jax.tree.map(lambda node: distinct(node).pop(), _tree(prefix), is_leaf=is_even)

    return {
        "in_shardings": specs(pjit.in_specs),
        "out_shardings": specs(pjit.out_specs),
        "static_argnums": _unless((), tuple(s for s in pjit.static if isinstance(s, int))),
        "static_argnames": _unless((), tuple(s for s in pjit.static if isinstance(s, str))),
    }


def _of_shard_map(shard_map: Any) -> dict[str, Any]:
    return {
        "mesh": shard_map.mesh,
        "in_specs": shard_map.in_specs,
        "out_specs": shard_map.out_specs,
        "check_rep": _unless(True, shard_map.check_rep),
        "auto": _unless(frozenset(), shard_map.auto),
    }


_ARGUMENTS = {
    "xmap": _of_xmap,
    "soft_pmap": _of_soft_pmap,
    "pmap": _of_pmap,
    "pjit": _of_pjit,
    "shard_map": _of_shard_map,
}
