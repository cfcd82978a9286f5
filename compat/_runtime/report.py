"""What `--list-patches` and `--report` print."""

import json
import os
from collections.abc import Iterable, Sequence
from typing import Any

from . import usage
from .patch import Patch
from .registry import PATCHES, PatchSelection

_NOT_COVERED = [
    "other processes, such as the program's children, which are patched but not reported",
    "code that this run did not reach, and later calls of a function that JAX had already traced",
    "random numbers from a key that no function of jax.random made or was given",
    "the ways in which jax-compat's own functions, such as xmap, follow --as",
]
_FIELDS = "id reason advice written_for installed callers alters"


def listing(selection: PatchSelection, as_json: bool) -> str:
    patches = selection.listed()
    if as_json:
        return _json(selection, patches=list(map(_described, patches)))
    lines = [f"With --as {selection.version} and the installed libraries, these are applied."]
    for alters, title in [(True, "change an existing object"), (False, "only add a missing name")]:
        group = [patch for patch in patches if patch.alters == alters]
        lines += ["", f"{len(group)} patches {title}:", *map(_line, group)]
    if selection.without:
        lines += ["", f"Turned off: {', '.join(sorted(selection.without))}"]
    return "\n".join(lines)


def _line(patch: Patch) -> str:
    where = "" if patch.entry else f" [{patch.targets.replace(' ', ', ')}]"
    return f"  {patch.id}{where}: {patch.reason}"


def report(selection: PatchSelection, applied: Iterable[Patch], as_json: bool) -> str:
    """Each patch that has had an effect, with the lines that it had it on."""
    uses = {name: sorted(places) for name, places in sorted((usage.uses or {}).copy().items())}
    unobserved = sorted({patch.id for patch in applied if not patch.is_observed} - uses.keys())
    if as_json:
        patches = [
            _described(PATCHES[name]) | {"uses": [{"file": f, "line": n} for f, n in places]}
            for name, places in uses.items()
        ]
        return _json(selection, patches=patches, unobserved=unobserved, not_covered=_NOT_COVERED)
    lines = [f"jax-compat: patches that had an effect, and where: {len(uses) or 'none'}"]
    lines += _columns([(name, ", ".join(map(_place, places))) for name, places in uses.items()])
    if unobserved:
        lines.append(f"Also applied, with effects that cannot be seen: {', '.join(unobserved)}")
    lines.append("This report does not cover:")
    return "\n".join([*lines, *(f"  - {gap}" for gap in _NOT_COVERED)])


def _columns(pairs: Sequence[tuple[str, str]]) -> list[str]:
    width = max((len(left) for left, _ in pairs), default=0)
    return [f"  {left:{width}}  {right}" for left, right in pairs]


def _place(place: tuple[str, int]) -> str:
    return f"{place[0].removeprefix(os.getcwd() + os.sep)}:{place[1]}"


def _described(patch: Patch) -> dict[str, Any]:
    fields = {name: getattr(patch, name) for name in _FIELDS.split()}
    return fields | {"targets": patch.targets.split()}


def _json(selection: PatchSelection, **content: Any) -> str:
    head = {"as": str(selection.version), "without": sorted(selection.without)}
    return json.dumps(head | content, indent=2)
