"""The shortest way to write one entry for each leaf of a pytree."""

from collections import Counter
from collections.abc import Sequence

import jax
from jax.tree_util import PyTreeDef

from ..trees import leaf_paths
from .source import bracketed, can_write, literal


class UnwritablePrefix(Exception):
    """The entries differ within a container that source cannot name, such as the user's class."""


def prefix(tree: PyTreeDef, entries: Sequence[str | None], default: str) -> str:
    """The entries are source. None stands for a leaf that may have any."""
    distinct = {entry for entry in entries if entry is not None}
    if len(distinct) <= 1:
        return next(iter(distinct), default)
    kind, keys = tree.node_data()
    parts, start = [], 0
    for child in tree.children():
        parts.append(prefix(child, entries[start : start + child.num_leaves], default))
        start += child.num_leaves
    if kind is tuple:
        return bracketed("(", parts, ")", is_tuple=True)
    if kind is list:
        return bracketed("[", parts, "]")
    if kind is dict and all(map(can_write, keys)):
        return bracketed("{", (f"{literal(key)}: {part}" for key, part in zip(keys, parts)), "}")
    raise UnwritablePrefix


def by_ending(paths: Sequence[tuple], entries: Sequence[str]) -> str:
    """A dict from the ends of paths to entries, in which a path's first match is its own.

    An optimizer's state repeats the parameters' paths, so this is shorter than a prefix too.
    """
    commonest = Counter(entries).most_common(1)[0][0] if entries else "None"
    whole = list(map(jax.tree_util.keystr, paths))
    table: dict[str, str] = {}
    for path, text, entry in sorted(zip(paths, whole, entries), key=lambda row: -len(row[1])):
        if next((table[end] for end in table if text.endswith(end)), None) == entry:
            continue
        rivals = [other for other, its in zip(whole, entries) if its != entry]
        endings = (jax.tree_util.keystr(path[-n:]) for n in range(1, len(path)))
        ending = next((e for e in endings if not any(r.endswith(e) for r in rivals)), text)
        if entry != commonest or any(text.endswith(rival) for rival in rivals):
            table[ending] = entry
    lines = [f"{literal(end)}: {entry}" for end, entry in {**table, "": commonest}.items() if end]
    return bracketed("{", [*lines, f'"": {table.get("", commonest)}'], "}")


def paths_in_call(tree: PyTreeDef, slots: Sequence[int | str]) -> list[tuple]:
    """Those of the dynamic arguments' leaves, within `(args, kwargs)`."""
    key = jax.tree_util

    def start(slot: int | str) -> tuple:
        if isinstance(slot, int):
            return key.SequenceKey(0), key.SequenceKey(slot)
        return key.SequenceKey(1), key.DictKey(slot)

    return [(*start(slots[first.idx]), *rest) for first, *rest in leaf_paths(tree)]
