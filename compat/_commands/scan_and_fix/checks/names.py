"""Uses of removed modules and names."""

import ast

from .. import catalog
from ..catalog import Match
from ..context import Context
from ..guards import probed_paths
from ..rules import Rule
from ..scopes import Meaning
from . import imports
from .imports import OldImport

_TREE_MAP = "compat.legacy.tree_map"


def check(context: Context) -> None:
    uses = _Uses(context)
    for root in context.names.uses:
        for meaning in context.names.meanings(root):
            if meaning.how not in ("partial", "call") and uses.check(root, meaning):
                break
    imports.finish(context, uses.old_imports)


class _Uses:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._names = context.names
        self.old_imports = imports.plan(context)
        self._patched = {
            path
            for node in self._names.all(ast.Attribute)
            if not isinstance(node.ctx, ast.Load)
            for path in self._names.paths(node)
        }

    def check(self, root: ast.Name, meaning: Meaning) -> bool:
        """Report and mend the chain that starts at `root`. False if nothing in it is old."""
        nodes, attributes = self._chain(root)
        match = self._context.unless_own(catalog.find(".".join([meaning.path, *attributes])))
        if match is None:
            return False
        # How many attributes after `root` the old name ends; none if `root` itself is old.
        steps = match.depth - (meaning.path.count(".") + 1)
        node = nodes[max(steps, 0)]
        source = meaning.source
        old_import = self.old_imports.get(source) if source and not source.binds_package else None
        if (old_import and old_import.left_alone) or not self._counts(match, node, meaning, steps):
            return False

        if match.lacks_stand_in:
            name = f"{match.old}.{match.rest[0]}"
            self._context.report(
                Rule.NAME, node, name, match.removal, None, fixed=False, needs_person=True
            )
        elif match.old in self._patched and steps > 0:
            self._check_patched(match, node, nodes[steps - 1], old_import)
        else:
            replacement, fixed = match.replacement, False
            if replacement and old_import and _import_mends(old_import, steps, replacement):
                fixed = True
                self._context.mended_by_import.add(root)
            elif replacement and steps >= 0:
                if replacement == _TREE_MAP and self._maps_one_tree(node):
                    replacement = "jax.tree_util.tree_map"
                is_module = match.removal.kind == "module"
                fixed = self._context.redirect(match.rule, node, replacement, is_module=is_module)
            self._context.report(
                match.rule, node, match.old, match.removal, replacement, fixed=fixed
            )
        return True

    def _chain(self, root: ast.Name) -> tuple[list[ast.expr], list[str]]:
        """The nodes and attribute names of a chain, which `getattr(chain, "name")` extends."""
        nodes: list[ast.expr] = list(self._names.chain_from(root))
        attributes = [node.attr for node in nodes if isinstance(node, ast.Attribute)]
        match call := self._names.parents[nodes[-1]]:
            case ast.Call(func=ast.Name(id="getattr"), args=[owner, name]):
                if owner is nodes[-1] and probed_paths(call, self._names):
                    return [*nodes, call], [*attributes, ast.literal_eval(name)]
        return nodes, attributes

    def _counts(self, match: Match, node: ast.expr, meaning: Meaning, steps: int) -> bool:
        if match.old == catalog.BASE_CLASS_ONLY:
            parent = self._names.parents[node]
            return isinstance(parent, ast.ClassDef) and node in parent.bases
        # An alias of an old name is reported once, where it is made.
        return steps > 0 or meaning.how != "assignment" or match.lacks_stand_in

    def _check_patched(
        self, match: Match, node: ast.expr, owner: ast.expr, old_import: OldImport | None
    ) -> None:
        """The file assigns to this name, so its uses have to go on seeing what was assigned."""
        module, _, name = match.old.rpartition(".")
        moved = catalog.find(module)
        if moved and moved.new_path:
            fixed = bool(old_import and old_import.is_replaced) or self._context.redirect(
                Rule.NAME, owner, moved.new_path, is_module=True
            )
            new = f"{moved.new_path}.{name}"
            self._context.report(Rule.NAME, node, match.old, match.removal, new, fixed=fixed)
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            self._context.report(
                Rule.INDIRECT,
                node,
                match.old,
                match.removal,
                match.replacement,
                fixed=False,
                note="this file assigns to it, so its uses here stay as they are",
                needs_person=True,
            )

    def _maps_one_tree(self, function: ast.expr) -> bool:
        """With one tree, today's `tree_map` treats None as the old one did."""
        match self._names.parents[function]:
            case ast.Call(func=callee, args=[first, second]) if callee is function:
                return not isinstance(first, ast.Starred) and not isinstance(second, ast.Starred)
        return False


def _import_mends(old_import: OldImport, steps: int, replacement: str) -> bool:
    if steps <= 0:
        return old_import.is_replaced
    return catalog.holds(old_import.target, replacement)
