"""`port`, step by step: run under the runner, edit, check, write."""

import os
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from ..._engine.maps.codegen import helpers
from ..._engine.maps.codegen.literals import identifier
from ..._interruption import postponed
from ..._runtime.installation import selection_for
from ..._runtime.registry import PATCHES, PatchSelection
from ..._settings import RANDOM_STREAM_OPTION
from ..scan_and_fix import files
from ..scan_and_fix.text import SourceError
from ..verify.ported import Surroundings, makers_of_ports, verify_ported
from ..verify.processes import Watching, record_today, say
from ..verify.recording import Recording, read_recording
from ..verify.working_copy import Workplace
from . import leftovers, module, ownership, replacements, sources
from .editing import Editor, paths_used
from .facts import Facts, MapUse
from .import_edits import early_import
from .libraries import libraries_of
from .request import PortError, Request
from .result import Result
from .sources import Source

#: What the module is called while `--output` checks it. Its file may have any name.
_FOR_THE_CHECK = "jax_ported"


@dataclass
class Porting:
    request: Request
    workplace: Workplace
    #: The program's own files, and those of them that cannot be read.
    sources: list[Source] = field(default_factory=list)
    errors: dict[Path, str] = field(default_factory=dict)
    #: The repository's other files that use JAX.
    unedited: list[Path] = field(default_factory=list)

    def run(self) -> Result:
        request = self.request
        against = request.against and read_recording(request.against, check_data=True)
        first = Surroundings(
            sources=self._scripts([self._notebook()] if request.is_notebook else [])
        )
        first.observer = "_commands.port.observing"
        recording = self._record(first)
        facts = Facts.of(first.entries())
        result = Result(request, recording, facts.maps, {"runner": first.compilations()})
        if not facts.maps and not (request.edits and recording.calls):
            return result

        self._read_sources(facts)
        name = request.output.stem if request.output else "ported"
        editor = self._edit(facts, name if request.edits else _FOR_THE_CHECK)
        result.module = request.output or self._home(facts, editor.module) / "ported.py"
        self._require_importable(result.module, facts)
        before = ownership.text_to_replace(result.module)
        self._name_ports(facts.maps if not request.edits else [])
        used, ports = module.contents_of(before) if request.edits else (set(), [])
        for source in self.sources:
            paths = (path.split(".") for path in paths_used(source))
            used |= {path[1] for path in paths if path[0] == editor.module and path[1:]}
        text = self._module_text(used & helpers.all_names(), [*ports, *_definitions(facts.maps)])
        if harm := module.harm_of_replacing(before, text):
            raise PortError(f"{sources.shown(result.module)} {harm}; give another --output")

        old = against.first(request.calls) if against else recording
        self._check(result, old, editor.module, text)
        if not request.edits:
            for use in facts.maps:
                use.name = use.name if result.verdict_of(use) == "same" else None
            text = self._module_text(set(), _definitions(facts.maps))
        is_needed = any(use.name for use in facts.maps) or (
            request.edits and _imports(self.sources, editor.module)
        )
        result.module_text = ownership.signed(text) if is_needed else None
        result.sources = [s for s in self.sources if s.new != s.old and request.edits]

        is_written = request.mode == "write" and recording.end != "failed"
        own = {source.path for source in self.sources}
        result.edited, result.left = leftovers.sort_out(
            facts.patches, self.sources, editor, is_written
        )
        result.left += leftovers.early_imports(result.sources, result.module, is_written)
        if request.edits:
            result.left += leftovers.meshes_left(self.sources, editor, is_written)
            listed, result.other_changes = leftovers.changes_in_text(
                self.sources, editor, {*result.edited, *result.left}, is_written
            )
            result.left = sorted([*result.left, *listed], key=leftovers.Item.order)
            result.unedited = self.unedited
        elsewhere = [use for use in facts.patches if use.file not in own]
        result.libraries = libraries_of(elsewhere, self.sources, is_written, result.failure)
        result.errors = self.errors | {s.path: cause for s, cause in editor.errors.items()}
        if is_written or request.mode == "output":
            _write(result, before)
        return result

    def _notebook(self) -> Source:
        raw = files.read(self.request.script)
        return Source(self.request.script, raw, raw, has_run=True)

    def _scripts(self, edited: list[Source]) -> dict[str, str]:
        """Puts their present text into files of ours."""
        found = {}
        for source in edited:
            file = self.workplace.scratch / f"source-{len(os.listdir(self.workplace.scratch))}"
            file.write_bytes(sources.as_script(source.path, source.new))
            found[str(source.path)] = str(file)
        return found

    def _record(self, surroundings: Surroundings) -> Recording:
        request = self.request
        output = self.workplace.scratch / "recording"
        makers = makers_of_ports(request.program, *[request.output.stem] if request.output else [])
        how = replace(self._watching(), more_makers=["jax.shard_map", *makers])
        say(f"running the program under the runner, as {request.version}")
        with surroundings.in_force(self.workplace.scratch):
            recording = record_today(request.program, how, output, request.calls, self.workplace)
        recording.error = self.workplace.as_original(recording.error)
        return recording

    def _watching(self) -> Watching:
        request = self.request
        return Watching(request.version, request.tolerances, disk_budget=request.disk_budget)

    def _read_sources(self, facts: Facts) -> None:
        request = self.request
        root = sources.root_of(request.script)
        roots = [root, Path.cwd().resolve(), *request.included]
        ran = [file for file in facts.loaded if sources.is_own(file, roots)]
        others: list[Path] = []
        if request.edits:
            from ..scan_and_fix.discovery import find_files

            find = lambda paths: [
                f.resolve() for f in find_files(map(str, paths), self.errors.__setitem__)
            ]
            rest = {*find([root])} - {*ran}
            imported = [*sources.imported_by(ran, rest, facts.path)]
            # A mesh must be entered and read by the same means, so these change together.
            importers = sources.importers([*ran, *imported], rest - {*imported})
            others = [*imported, *importers, *find(request.included)]
            self.unedited = sorted(filter(sources.uses_jax, rest - {*others}))
        for file in dict.fromkeys([*ran, *sorted(others)]):
            try:
                raw = files.read(file)
                sources.as_script(file, raw)
                if not ownership.is_of_helpers(raw):
                    self.sources.append(Source(file, raw, raw, file in ran))
            except SourceError as error:
                self.errors[file] = str(error)

    def _home(self, facts: Facts, name: str) -> Path:
        """The folder on `sys.path` with most of the program's files, if it is there in time."""
        script = self.request.script
        if any(s.path == script and early_import(s.new_blocks, name) for s in self.sources):
            return script.parent
        ran = [source.path for source in self.sources if source.has_run]
        held = lambda folder: sum(file.is_relative_to(folder) for file in ran)
        folders = [self.request.script.parent, *(each for each in facts.path if each.is_dir())]
        return max(folders, key=lambda folder: (held(folder), len(folder.parts)))

    def _require_importable(self, file: Path, facts: Facts) -> None:
        if not self.request.edits:
            return
        if file.parent.resolve() not in facts.path:
            raise PortError(f"the program could not import {file}: its folder is not on sys.path")
        for folder in (f for f in facts.path if not f.is_relative_to(sources.OUR_PACKAGE)):
            for other in (folder / file.stem / "__init__.py", folder / file.name):
                if other.is_file() and other.resolve() != file.resolve():
                    raise PortError(
                        f"`import {file.stem}` also means {sources.shown(other)}; give --output "
                        "another name"
                    )

    def _selection(self) -> PatchSelection:
        return replace(selection_for(self.request.version), on_any_jax=replacements.ON_ANY_JAX)

    def _stream(self) -> bool | None:
        selection = self._selection()
        applied = (on for id, on in replacements.STREAMS.items() if selection.includes(PATCHES[id]))
        wanted = next(applied, None)
        # If the variable asks for the other stream, the user has chosen to leave the old numbers.
        given = os.environ.get(RANDOM_STREAM_OPTION.upper(), str(wanted)).lower()
        return wanted if (given in ("1", "y", "yes", "t", "true", "on")) == wanted else None

    def _edit(self, facts: Facts, name: str) -> Editor:
        editor = Editor(name, self._selection(), self.request.edits)
        editor.edit(self.sources, facts.patches)
        draws = [use for use in facts.patches if use.patch in replacements.STREAMS]
        if draws or (self._stream() is not None and _imports(self.sources, name)):
            for source in self.sources:
                editor.import_for_stream(source, draws)
        ran = [source for source in self.sources if source.has_run]
        if draws and ran and not _imports(ran, name):  # only a library's own thread makes keys
            editor.import_in_any_case(ran[0])
        return editor

    def _name_ports(self, maps: list[MapUse]) -> None:
        for use in maps:
            taken = {*helpers.all_names(), *(other.name for other in maps if other.name)}
            use.name = identifier(use.port.name, taken) if use.port else None

    def _module_text(self, used: set[str], ports: list[str]) -> str:
        version = Version(self.request.version)
        return module.module_text(used, ports, version, self._stream(), self.request.edits)

    def _check(self, result: Result, old: Recording, name: str, text: str) -> None:
        file = self.workplace.scratch / "helpers" / f"{name}.py"
        file.parent.mkdir()
        file.write_text(module.with_routes(text, self._routes(result.maps)), encoding="utf-8")
        program = self.request.program
        edited = [s for s in self.sources if s.new != s.old or s.path.suffix == ".ipynb"]
        alone = Surroundings(True, self._scripts(edited), {file.stem: str(file)})
        assert result.module
        if self.request.edits:
            alone.homes = {name: str(result.module.parent.resolve())}
        result.outcome = verify_ported(program, old, self._watching(), self.workplace, alone)
        findings, here = result.outcome.findings, os.getcwd() + os.sep
        as_users = lambda text: self.workplace.as_original(text).replace(
            str(file), str(result.module)
        )
        findings.unwatched = {
            as_users(line).removeprefix(here): calls for line, calls in findings.unwatched.items()
        }
        if old.calls:
            result.compilations["ported"] = alone.compilations()
        # The other processes of a job might not run a third time.
        if not result.has_passed and old.calls and old.processes == 1:
            say("that did not pass; running the ported program under the runner, to tell why")
            aided = replace(alone, blocks_compat=False)
            result.aided = verify_ported(program, old, self._watching(), self.workplace, aided)

    def _routes(self, maps: list[MapUse]) -> dict[tuple[str, str, int], str]:
        """A line with several definitions has none, and is checked with its own arguments."""
        by_path = {source.path: source for source in self.sources}
        counts = Counter((use.kind, use.file.name, use.line) for use in maps)
        return {
            (use.kind, use.file.name, by_path[use.file].new_line(0, use.line)): use.name
            for use in maps
            if use.name and use.file in by_path and counts[use.kind, use.file.name, use.line] == 1
        }


def _imports(edited: list[Source], name: str) -> bool:
    return any(path.partition(".")[0] == name for each in edited for path in paths_used(each))


def _definitions(maps: list[MapUse]) -> list[str]:
    return [
        f"# In place of {use.title!a}, made at {f'{sources.shown(use.file)}:{use.line}'!a}.\n"
        + use.port.definition(use.name)
        for use in maps
        if use.port and use.name
    ]


def _write(result: Result, before: str) -> None:
    """All files, or none if one has changed meanwhile."""
    file = result.module
    assert file
    try:
        # The processes of a job may share a folder, and each writes the same.
        waiting = [s for s in result.sources if files.read(s.path) != s.new]
        for source in waiting:
            if files.read(source.path) != source.old or not os.access(source.path, os.W_OK):
                raise SourceError(
                    f"{sources.shown(source.path)} has changed during the run, or is read-only"
                )
        is_there = file.exists() and file.read_bytes() == result.module_text
        if not is_there and ownership.text_to_replace(file) != before:
            raise SourceError(f"{sources.shown(file)} has changed during the run")
        with postponed():
            if result.module_text and file.exists():
                files.write(file, files.read(file), result.module_text)
            elif result.module_text:
                file.write_bytes(result.module_text)
            for source in waiting:
                files.write(source.path, source.old, source.new)
    except (SourceError, PortError) as error:
        raise PortError(f"nothing more is written: {error}") from None
    result.is_written = True
