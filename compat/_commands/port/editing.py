"""Edits the program's files in memory, in four passes. Each starts from the text of the last.

They are: the expressions that relied on a patch, `fix`, the names of `compat`, and new imports.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..._runtime.registry import PATCHES, PatchSelection
from ..scan_and_fix import files
from ..scan_and_fix.analysis import analyse
from ..scan_and_fix.context import Context
from ..scan_and_fix.own_modules import OwnModules
from ..scan_and_fix.rules import Selection
from ..scan_and_fix.scopes import Names
from ..scan_and_fix.text import Edit, SourceBlock, SourceError
from . import fallbacks, name_edits, patch_edits, replacements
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

    def edit(self, sources: list[Source], uses: Iterable[PatchUse], seeding: set[Source]) -> None:
        """The `seeding` files import the helpers in any case, which choose the random stream."""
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
        enters_meshes = any(map(_reads_mesh_in_scope, editable))
        touched = {use.file for use in self.done}
        new_paths = self._new_paths(enters_meshes)
        for source in editable:
            with self._guarding(source):
                document = files.parse(source.path, source.new)
                context = Context(document.blocks, rules, own)
                name_edits.rename(context, new_paths, self.module, enters_meshes)
                self._apply(source, document, context.all_edits(self.is_final))
                was_early = self._drop_early_import(source)
                self.add_import(source, self.module, always=was_early or source in seeding)
                if source.path in touched:
                    self.add_import(source, "jax", always=False)
                self._require_free_name(source)

    def import_before_own_stream(self, sources: list[Source]) -> None:
        """The helpers set the old default as they are imported, so a file's choice must follow."""
        for source in (each for each in sources if each not in self.errors):
            with self._guarding(source):
                self.add_import(source, self.module, always=False, for_stream=True)
                self._require_free_name(source)

    def add_import(
        self, source: Source, package: str, always: bool, for_stream: bool = False
    ) -> None:
        """Unless the file has one. Without `always`, only if it uses that name."""
        document = files.parse(source.path, source.new)
        found = name_edits.import_of(document.blocks, package, always, for_stream)
        self._apply(source, document, {block: [edit] for block, edit in found})

    def _drop_early_import(self, source: Source) -> bool:
        """A new import stands beside the one it replaces, which may precede a path's change."""
        document = files.parse(source.path, source.new)
        place = name_edits.early_import(document.blocks, self.module)
        if not place or self.module in Names(source.old_blocks).bound:
            return False
        block, line = document.blocks[place[0]], place[1]
        start, text = block.line_start(line), block.lines[line - 1]
        if text.strip().decode() != f"import {self.module}":
            return False
        self._apply(source, document, {block: [Edit(start, start + len(text), "")]})
        return True

    def _new_paths(self, enters_meshes: bool) -> dict[str, str]:
        paths = dict(replacements.NAMES)
        for path, (patches, new) in replacements.LIVING_NAMES.items():
            if any(self.selection.includes(PATCHES[patch]) for patch in patches.split()):
                paths[path] = new
        if "jax.pmap" in paths:
            paths |= {f"jax.{n}": f".{n}" for n in ("device_put_sharded", "device_put_replicated")}
        if enters_meshes:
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
