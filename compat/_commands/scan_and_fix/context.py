"""What the checks of one file share: its names, and the findings and edits so far."""

import ast
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from ..._catalog import Removal
from ..._catalog.changes.shard_map import GRADIENTS, OLD_SHARD_MAP, SIGNS_OF_NEW_CODE
from . import import_statements
from .catalog import Match
from .findings import Finding, Location, Mend, describe
from .guards import guarded_nodes
from .new_imports import NewImports
from .own_modules import OwnModules
from .rules import Rule, Selection
from .scopes import ImportStatement, Meaning, Names, split_chain
from .suppression import Suppressions
from .text import Edit, Located, SourceBlock, last_line


@dataclass(frozen=True)
class _Redirect:
    node: ast.expr
    path: str
    root: ast.Name
    meaning: Meaning
    is_module: bool


class Context:
    def __init__(self, blocks: list[SourceBlock], selection: Selection, own: OwnModules) -> None:
        self.names = Names(blocks)
        self.new_imports = NewImports(self.names, blocks)
        self.findings: list[Finding] = []
        self.edits: dict[SourceBlock, list[Edit]] = defaultdict(list)
        #: The rows that the file relies on, selected or not. They tell its age.
        self.removals: set[Removal] = set()
        #: Chains to rewrite, and chains whose import is rewritten for them, by their first name.
        self.redirects: dict[ast.expr, _Redirect] = {}
        self.mended_by_import: set[ast.expr] = set()
        self.import_targets: dict[ImportStatement, dict[ast.alias, str]] = defaultdict(dict)
        self._selection = selection
        self._own = own
        self._guarded = guarded_nodes(self.names)
        self._suppressions = Suppressions(blocks)

    def unless_own(self, match: Match | None) -> Match | None:
        """A row does not apply to what the scanned tree defines, or to code that is too new."""
        if match and match.removal is OLD_SHARD_MAP and self._is_for_new_shard_map:
            return None
        return None if match and self._own.define(match.old) else match

    @cached_property
    def _is_for_new_shard_map(self) -> bool:
        if self._selection.written_for:
            return not GRADIENTS.held_in(self._selection.written_for)
        chains = (link for root in self.names.uses for link in self.names.chain_from(root))
        paths = {
            path for link in chains if link not in self._guarded for path in self.names.paths(link)
        }
        return not paths.isdisjoint(SIGNS_OF_NEW_CODE)

    def is_left_alone(self, rule: Rule, node: Located) -> bool:
        return node in self._guarded or self._is_suppressed(rule, node)

    def wants(self, rule: Rule, node: Located) -> bool:
        return rule in self._selection and not self.is_left_alone(rule, node)

    def wants_even_if_guarded(self, rule: Rule, node: Located) -> bool:
        return rule in self._selection and not self._is_suppressed(rule, node)

    def can_edit(self, rule: Rule, node: Located) -> bool:
        return self.wants(rule, node) and node.lineno not in self.names.blocks[node].frozen_lines

    def _is_suppressed(self, rule: Rule, node: Located) -> bool:
        lines = {node.lineno, last_line(node)}
        if isinstance(node, ast.alias | ast.keyword):
            whole = self.names.parents[node]
            assert isinstance(whole, ast.stmt | ast.expr)
            lines |= {whole.lineno, last_line(whole)}
        return self._suppressions.cover(rule, self.names.blocks[node], lines)

    def locate(self, node: Located) -> Location:
        block = self.names.blocks[node]
        return Location(block.cell, node.lineno, block.column(node))

    def report(
        self,
        rule: Rule,
        node: Located,
        name: str,
        removal: Removal,
        replacement: str | None,
        *,
        fixed: bool,
        note: str = "",
        needs_person: bool = False,
    ) -> None:
        if self._is_suppressed(rule, node):
            return
        mend = Mend.FIX if fixed else Mend.RUNNER
        if needs_person or not (fixed or removal.restored):
            mend = Mend.PERSON
        if node in self._guarded:
            rule, mend, note = Rule.GUARDED, Mend.PERSON, "it has a fallback, so it can be deleted"
        else:
            self.removals.add(removal)
        if rule in self._selection:
            message = describe(name, removal, replacement, note)
            self.findings.append(
                Finding(rule, self.locate(node), message, mend, name, removal, replacement)
            )

    def redirect(self, rule: Rule, node: ast.expr, path: str, *, is_module: bool = False) -> bool:
        """Make an attribute chain, or a `getattr` on one, mean `path`, if that is safe.

        A later redirect of the same chain takes the place of an earlier one.
        """
        root, _ = split_chain(node.args[0] if isinstance(node, ast.Call) else node)
        if not (isinstance(root, ast.Name) and self.names.is_certain(root)):
            return False
        (meaning,) = self.names.meanings(root)
        if meaning.how == "partial" or not (self.can_edit(rule, node) and self.is_plain(node)):
            return False
        self.redirects[root] = _Redirect(node, path, root, meaning, is_module)
        return True

    def is_mended(self, chain: ast.expr) -> bool:
        root, _ = split_chain(chain)
        return root in self.redirects or root in self.mended_by_import

    @property
    def needs_compat(self) -> bool:
        paths = [redirect.path for redirect in self.redirects.values()]
        paths += [path for changed in self.import_targets.values() for path in changed.values()]
        return any(path.startswith("compat.") for path in paths)

    def all_edits(self, keep_layout: bool = True) -> dict[SourceBlock, list[Edit]]:
        """To be called once, after the checks. Keeping the layout of imports takes libcst."""
        for statement, changed in self.import_targets.items():
            block = self.names.blocks[statement]
            self.edits[block].append(
                import_statements.rewrite(block, statement, changed, keep_layout)
            )
        for new in self.redirects.values():
            block = self.names.blocks[new.node]
            text = self.new_imports.spell(new.path, new.root, new.meaning, new.is_module)
            self.edits[block].append(block.replace(new.node, text))
        for block, edit in self.new_imports.edits():
            self.edits[block].append(edit)
        return self.edits

    def is_plain(self, node: ast.expr | ast.keyword) -> bool:
        """Whether the text at the node's place is that node, and holds no comment.

        Before Python 3.12, places inside some f-strings are wrong.
        """
        source = self.names.blocks[node].source_of(node)
        if isinstance(node, ast.keyword):
            return source.startswith(node.arg or "")
        expected = ast.unparse(node)
        return source == expected or _letters(source) == _letters(expected)


def _letters(source: str) -> str:
    return "".join(filter(lambda letter: letter.isalnum() or letter == "#", source))
