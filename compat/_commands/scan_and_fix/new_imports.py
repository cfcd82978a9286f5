"""Spells a replacement at a place in the code, and adds the import that it needs."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, pairwise

from .catalog import ONCE_IMPLIED_MODULES
from .scopes import Import, Meaning, Names, Variable
from .text import Edit, SourceBlock, last_line

#: What a bare `import jax` gives access to, on every supported release.
_LOADED_WITH_JAX = {
    *("api_util", "config", "core", "debug", "dlpack", "dtypes", "errors", "image"),
    *("interpreters", "lax", "nn", "numpy", "ops", "profiler", "random", "sharding"),
    *("stages", "tree", "tree_util", "typing"),
}


def _module_to_import(path: str, is_module: bool) -> str:
    package, *below = path.split(".")
    module = path if is_module else path.rpartition(".")[0] or path
    if module in ONCE_IMPLIED_MODULES:
        return module
    loaded = package != "jax" or not below or below[0] in _LOADED_WITH_JAX
    return package if loaded else module


class NewImports:
    """New imports go beside the one that they stand in for, so they run when that one does."""

    def __init__(self, names: Names, blocks: list[SourceBlock]) -> None:
        self._names = names
        self._order = {block: index for index, block in enumerate(blocks)}
        self._taken = {node.id for node in names.all(ast.Name)} | set(names.bound)
        #: For each new statement: the variables beside whose imports it goes, with a use of each.
        self._wanted: dict[str, dict[Variable | None, ast.expr]] = defaultdict(dict)
        self._at_top: dict[str, tuple[int, int]] = {}
        for found in reversed(names.imports):
            if found.binds_package and self._always_runs(found):
                for module in (found.path, found.name):
                    self._at_top[module] = self._position(found.statement)

    def has_run(self, module: str, *, before: ast.expr | ast.stmt) -> bool:
        """Whether a plain import of `module` at the top level certainly comes first."""
        return module in self._at_top and self._at_top[module] < self._position(before)

    def spell(self, path: str, use: ast.Name, meaning: Meaning, is_module: bool = False) -> str:
        package, _, rest = path.partition(".")
        module = _module_to_import(path, is_module)
        if package == "builtins" and rest not in self._names.bound:
            return rest
        is_below_the_used_name = f"{path}.".startswith(f"{meaning.path}.")
        if is_below_the_used_name and meaning.path.startswith(module):
            return use.id + path.removeprefix(meaning.path)

        name_is_free = self._names.bound.get(package, set()) <= {package}
        if name_is_free and self.has_run(module, before=use):
            return path
        # In a function, an import would turn a global of that name into a local.
        variable = meaning.variable
        is_local = variable is not None and variable.scope is not self._names.module
        would_hide_a_global = is_local and package in self._taken and use.id != package
        if name_is_free and not would_hide_a_global:
            statement, spelled = f"import {module}", path
        else:
            alias = self._unused_name(module)
            statement, spelled = f"import {module} as {alias}", alias + path.removeprefix(module)
        first_use = self._wanted[statement].setdefault(variable, use)
        if self._position(use) < self._position(first_use):
            self._wanted[statement][variable] = use
        return spelled

    def edits(self) -> Iterator[tuple[SourceBlock, Edit]]:
        following: dict[ast.AST, ast.stmt] = {
            before: after
            for parent in {self._names.parents[found.statement] for found in self._names.imports}
            for _, body in ast.iter_fields(parent)
            if isinstance(body, list)
            for before, after in pairwise(body)
            if isinstance(after, ast.Import | ast.ImportFrom)
        }
        for statement, uses in self._wanted.items():
            anchors: list[Import] = []
            unanchored = []
            for variable, use in uses.items():
                if variable and self._can_anchor(variable):
                    first = variable.imports[0]
                    anchors += variable.imports if first.conditional else [first]
                else:
                    unanchored.append(use)

            covered_from = None
            if unanchored:
                top = self._top_statement(min(unanchored, key=self._position))
                covered_from = self._position(top)
                yield self._before(top, statement)
            for anchor in sorted(anchors, key=lambda found: self._position(found.statement)):
                if covered_from is None or self._position(anchor.statement) < covered_from:
                    yield anchor.block, self._after(anchor, statement, following)
                    if self._always_runs(anchor):
                        covered_from = self._position(anchor.statement)

    def _always_runs(self, found: Import) -> bool:
        return found.scope is self._names.module and not found.conditional

    def _can_anchor(self, variable: Variable) -> bool:
        return all(
            found.scope is variable.scope and found.alias.lineno not in found.block.frozen_lines
            for found in variable.imports
        )

    def _position(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        block = self._names.blocks[node]
        return self._order[block], block.start(node)

    def _unused_name(self, module: str) -> str:
        stem = "jax_compat" if module == "compat" else "_" + module.replace(".", "_")
        candidates = (stem + "_" * extra for extra in count())
        return next(name for name in candidates if name not in self._taken)

    def _top_statement(self, node: ast.AST) -> ast.stmt:
        while not isinstance(parent := self._names.parents[node], ast.Module):
            node = parent
        assert isinstance(node, ast.stmt)
        earlier = parent.body[: parent.body.index(node) + 1]
        return next((line for line in reversed(earlier) if line.col_offset == 0), earlier[0])

    def _before(self, top: ast.stmt, statement: str) -> tuple[SourceBlock, Edit]:
        block = self._names.blocks[top]
        line = min(node.lineno for node in [top, *getattr(top, "decorator_list", ())])
        start = block.line_start(line)
        return block, Edit(
            start, start, (block.indent(top) or "") + statement + block.newline(line)
        )

    def _after(self, anchor: Import, statement: str, following: dict[ast.AST, ast.stmt]) -> Edit:
        block = anchor.block
        last: ast.stmt = anchor.statement
        indent = block.indent(last)
        if indent is None:
            return Edit(block.end(last), block.end(last), f"; {statement}")
        # In a `try`, a later import may fail and leave this one's names in use.
        while not anchor.conditional and last in following:
            if block.indent(following[last]) is None:
                break
            last = following[last]
        line = last_line(last)
        newline, start = block.newline(line), block.line_start(line + 1)
        if block.lines[line - 1].endswith(newline.encode()):
            return Edit(start, start, indent + statement + newline)
        return Edit(start, start, newline + indent + statement)
