"""Edits the program's files in memory, in four passes. Each starts from the text of the last.

They are: the expressions that relied on a patch, `fix`, the names of `compat`, and new imports.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ..._runtime.registry import PATCHES, PatchSelection
from ..scan_and_fix import files
from ..scan_and_fix.analysis import analyse
from ..scan_and_fix.context import Context
from ..scan_and_fix.own_modules import OwnModules
from ..scan_and_fix.rules import Selection
from ..scan_and_fix.scopes import Names
from ..scan_and_fix.text import Edit, SourceBlock, SourceError
from . import fallbacks, import_edits, name_edits, patch_edits, replacements
from .facts import PatchUse
from .sources import Source


@dataclass
class Editor:
    #: The name of the module of helpers.
    module: str
    selection: PatchSelection
    #: Whether the edits are for the user's files. If not, they only put the ports in place.
    is_final: bool
    #: The uses of patches that have an edit, and the files that could not be edited, with why.
    done: set[PatchUse] = field(default_factory=set)
    errors: dict[Source, str] = field(default_factory=dict)
    #: The uses that the text shows, whether or not the run came to them.
    in_text: list[PatchUse] = field(default_factory=list)
    #: Whether the program's maps read the mesh in scope.
    enters_meshes: bool = False

    def edit(self, sources: list[Source], uses: Iterable[PatchUse]) -> None:
        own = OwnModules(source.path for source in sources)
        rules = Selection(written_for=self.selection.version)
        for source in sources:
            with self._guarding(source):
                own_uses = [use for use in uses if use.file == source.path]
                if self.is_final:
                    in_text = [*patch_edits.uses_in_text(source, self.selection)]
                    edits, done = patch_edits.edits_for(source, own_uses + in_text, self.module)
                    self._apply(source, source.old_document, edits)
                    self.done |= done
                    self.in_text += in_text
                if self.selection.version < fallbacks.NEW_SHARD_MAP_FROM:
                    document = files.parse(source.path, source.new)
                    edits = fallbacks.edits_for(document.blocks)
                    self._apply(source, document, edits)
                    self.done |= {use for use in own_uses if edits and use.patch == fallbacks.PATCH}
                _, source.new = analyse(
                    source.path, source.new, rules, rewrite=True, own=own, keep_layout=self.is_final
                )
        editable = [source for source in sources if source not in self.errors]
        self.enters_meshes = any(map(_reads_mesh_in_scope, editable))
        touched = {use.file for use in self.done}
        new_paths = self._new_paths()
        for source in editable:
            with self._guarding(source):
                document = files.parse(source.path, source.new)
                context = Context(document.blocks, rules, own)
                name_edits.rename(context, new_paths, self.module, self.enters_meshes)
                self._apply(source, document, context.all_edits(self.is_final))
                was_early = self._drop_early_import(source)
                self._import_where_used(source, self.module)
                if was_early:
                    self.import_in_any_case(source)
                if source.path in touched:
                    self._import_where_used(source, "jax")
                self._require_free_name(source)

    def import_for_stream(self, source: Source, draws: Iterable[PatchUse]) -> None:
        """The helpers choose the random stream as they are imported. So that must precede the
        file's `draws`, and its own choice."""
        edited = replace(source)  # which has not yet cached its new lines
        places = [edited.place_of(use.line) for use in draws if use.file == source.path]

        def users(names: Names, blocks: list[SourceBlock]) -> list[ast.AST]:
            lines = [(blocks[index], edited.new_line(index, line)) for index, line in places]
            found = import_edits.uses_of_stream(names, lines)
            return [n for n in found if not import_edits.is_imported_before(names, self.module, n)]

        if source not in self.errors:
            with self._guarding(source):
                self._add_import(source, self.module, users)
                self._require_free_name(source)

    def import_in_any_case(self, source: Source) -> None:
        is_ours = lambda each: each.path.partition(".")[0] == self.module and not each.conditional
        has_one = lambda names: any(is_ours(x) and x.scope is names.module for x in names.imports)
        self._add_import(source, self.module, lambda names, _: [] if has_one(names) else None)

    def _import_where_used(self, source: Source, package: str) -> None:
        self._add_import(
            source, package, lambda names, _: import_edits.unbound_uses(names, package)
        )

    def _add_import(
        self,
        source: Source,
        package: str,
        users: Callable[[Names, list[SourceBlock]], list[ast.AST] | None],
    ) -> None:
        document = files.parse(source.path, source.new)
        blocks, edits = document.blocks, defaultdict(list)
        names = Names(blocks)
        for block, edit in import_edits.imports_for(blocks, names, package, users(names, blocks)):
            edits[block].append(edit)
        self._apply(source, document, edits)

    def _drop_early_import(self, source: Source) -> bool:
        """A new import stands beside the one it replaces, which may precede a path's change."""
        document = files.parse(source.path, source.new)
        place = import_edits.early_import(document.blocks, self.module)
        if not place or self.module in Names(source.old_blocks).bound:
            return False
        block, line = document.blocks[place[0]], place[1]
        start, text = block.line_start(line), block.lines[line - 1]
        if text.strip().decode() != f"import {self.module}":
            return False
        self._apply(source, document, {block: [Edit(start, start + len(text), "")]})
        return True

    def _new_paths(self) -> dict[str, str]:
        paths = dict(replacements.NAMES)
        for path, (patches, new) in replacements.LIVING_NAMES.items():
            if any(self.selection.includes(PATCHES[patch]) for patch in patches.split()):
                paths[path] = new
        if "jax.pmap" in paths:
            paths |= {f"jax.{n}": f".{n}" for n in ("device_put_sharded", "device_put_replicated")}
        if self.enters_meshes:
            paths[replacements.CONSTRAINT] = ".with_sharding_constraint"
        return {path: self.module * new.startswith(".") + new for path, new in paths.items()}

    def _require_free_name(self, source: Source) -> None:
        is_taken = Names(source.old_blocks).bound.get(self.module, set()) - {self.module}
        if is_taken and source.new != source.old:
            raise SourceError(f"uses the name `{self.module}`; give --output another name")

    def _apply(
        self, source: Source, document: files.Document, edits: Mapping[SourceBlock, list[Edit]]
    ) -> None:
        if any(edits.values()):
            source.new = document.render(
                [each.apply(edits.get(each, [])) for each in document.blocks]
            )
            if faults := files.parse(source.path, source.new).faults:
                raise SourceError(faults[0])

    @contextmanager
    def _guarding(self, source: Source) -> Iterator[None]:
        """A file that cannot be edited stays as it was."""
        try:
            yield
        except SourceError as error:
            self.errors[source], source.new = str(error), source.old
            self.done = {use for use in self.done if use.file != source.path}


def paths_used(source: Source) -> set[str]:
    """The dotted path of each import and name in the edited text."""
    names = Names(files.parse(source.path, source.new).blocks)
    nodes: list[ast.expr] = [*names.all(ast.Attribute), *names.uses]
    return {each.path for each in names.imports} | {path for n in nodes for path in names.paths(n)}


def _reads_mesh_in_scope(source: Source) -> bool:
    ours = (path for path in paths_used(source) if path.startswith("compat."))
    return any(path.rpartition(".")[2] in replacements.OF_THE_MESH_IN_SCOPE for path in ours)
