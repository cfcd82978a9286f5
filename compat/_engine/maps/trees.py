"""Pytree prefixes, and the paths by which messages name a leaf."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
from jax.tree_util import PyTreeDef


@dataclass(frozen=True)
class Prefix:
    """A pytree of specs, each of which covers a subtree of some value."""

    specs: tuple[Any, ...]
    tree: PyTreeDef
    #: What messages call it, such as "xmap's in_axes".
    title: str = field(compare=False)

    @classmethod
    def of(cls, specs: Any, title: str) -> "Prefix":
        leaves, tree = jax.tree.flatten(specs, is_leaf=lambda node: node is None)
        return cls(tuple(leaves), tree, title)

    def over(self, tree: PyTreeDef, subject: str) -> list[Any]:
        """The spec of each leaf of `tree`."""
        if jax.tree_util.treedef_is_leaf(self.tree) and self.specs:
            return [self.specs[0]] * tree.num_leaves
        value = _skeleton(tree)
        # Old releases read a list of specs as a tuple, some of them for results too.
        root_type, _ = self.tree.node_data() or (None, None)
        if type(value) is tuple and root_type is list:
            value = list(value)
        try:
            subtrees = self.tree.flatten_up_to(value)
        except ValueError as error:
            hint = " Give a tuple with one entry per argument." if subject == "arguments" else ""
            raise ValueError(
                f"{self.title} must be a pytree prefix of the {subject}, but it has the structure "
                f"{self.tree} and the {subject} have {tree}.{hint} ({str(error)[:200]})"
            ) from None
        return [spec for spec, sub in zip(self.specs, subtrees) for _ in jax.tree.leaves(sub)]


def leaf_paths(tree: PyTreeDef) -> list[tuple[Any, ...]]:
    return [path for path, _ in jax.tree_util.tree_leaves_with_path(_skeleton(tree))]


def namer(root: str, tree: PyTreeDef) -> Callable[[int], str]:
    """From a leaf's number to its path, such as `result[1]['w']`."""
    return lambda leaf: root + jax.tree_util.keystr(leaf_paths(tree)[leaf])


def _skeleton(tree: PyTreeDef) -> Any:
    return tree.unflatten([0] * tree.num_leaves)
