"""Tree functions with their old treatment of None."""

from collections.abc import Callable
from typing import Any

from jax import tree_util


def tree_map(f: Callable, tree: Any, *rest: Any, is_leaf: Callable | None = None) -> Any:
    """`jax.tree.map`, but a None in the first tree matches anything in the others."""
    leaves, structure = tree_util.tree_flatten(tree, is_leaf)
    try:
        others = [structure.flatten_up_to(other) for other in rest]
    except ValueError:
        others = [_leaves_beside(tree, other, is_leaf) for other in rest]
    return structure.unflatten(f(*values) for values in zip(leaves, *others))


def _leaves_beside(tree: Any, other: Any, is_leaf: Callable | None) -> list[Any]:
    def is_real_leaf(node: Any) -> bool:
        return is_leaf is not None and is_leaf(node)

    nodes, structure = tree_util.tree_flatten(tree, lambda x: x is None or is_real_leaf(x))
    pairs = zip(nodes, structure.flatten_up_to(other))
    return [value for node, value in pairs if node is not None or is_real_leaf(node)]


def build_tree(treedef: Any, xs: Any) -> Any:
    """Build a tree from nested iterables that have its shape."""
    if treedef.node_data() is None:
        return xs
    children = [build_tree(*pair) for pair in zip(treedef.children(), xs, strict=True)]
    return treedef.unflatten(
        leaf
        for child, value in zip(treedef.children(), children)
        for leaf in child.flatten_up_to(value)
    )
