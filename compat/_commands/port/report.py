"""The result of `port` as plain data, in words, and as a diff."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from ..scan_and_fix.text import split_lines
from ..verify import coverage
from ..verify import report as of_verify
from ..verify.coverage import many
from ..verify.verdict import Outcome
from .facts import MapUse
from .result import Result
from .sources import Source, shown

_LINES_OF_ERROR = 12


def as_data(result: Result) -> dict[str, Any]:
    maps = [
        {
            "map": use.title,
            "file": shown(use.file),
            "cell": result.place_of(use).cell,
            "line": result.place_of(use).line,
            "distinct_calls": len(use.signatures),
            "verdict": result.verdict_of(use),
            "function": use.name,
        }
        for use in result.maps
    ]
    return {
        "exit_code": result.exit_code,
        "as": result.request.version,
        "written": result.is_written,
        "module": shown(result.module) if result.module and result.module_text else None,
        "files": [{"file": shown(s.path), "has_run": s.has_run} for s in result.sources],
        "diff": diff(result) if result.request.mode == "diff" else None,
        "maps": maps,
        "edited": list(map(asdict, result.edited)),
        "left": list(map(asdict, result.left)),
        "other_changes": list(map(asdict, result.other_changes)),
        "unedited_files": list(map(shown, result.unedited)),
        "libraries": list(map(asdict, result.libraries)),
        "errors": [{"file": shown(f), "message": cause} for f, cause in result.errors.items()],
        "program_error": result.recording.error if result.recording.end == "failed" else None,
        "check": result.outcome and of_verify.as_data(result.outcome),
        "check_under_runner": result.aided and of_verify.as_data(result.aided),
        "compilations": result.compilations,
    }


def diff(result: Result) -> str:
    texts = []
    for source in result.sources:
        for old, new in zip(source.old_blocks, source.new_blocks):
            label = shown(source.path) + (f":cell {old.cell}" if old.cell else "")
            texts.append((label, label, old.text, new.text))
    if result.module and result.module_text:
        label, exists = shown(result.module), result.module.exists()
        before = result.module.read_bytes().decode() if exists else ""
        texts.append((label if exists else "/dev/null", label, before, result.module_text.decode()))
    lines = (
        line
        for old_label, label, before, after in texts
        for line in difflib.unified_diff(split_lines(before), split_lines(after), old_label, label)
    )
    unended = "\n\\ No newline at end of file\n"
    return "".join(line if line.endswith(("\n", "\r")) else line + unended for line in lines)


def as_text(result: Result) -> str:
    paragraphs = [
        [line for use in result.maps for line in _of_map(result, use)],
        *_of_edits(result),
        *_of_libraries(result),
        *([_in_cells(result, line) for line in lines] for lines in _of_check(result)),
        [f"error: {shown(file)} {cause}" for file, cause in result.errors.items()],
        [*_ending(result)],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _in_cells(result: Result, text: str) -> str:
    """The check ran a notebook as one script, and counts its lines."""
    for source in (each for each in result.sources if each.path.suffix == ".ipynb"):
        ran = replace(source, old=source.new)

        def place(found: re.Match, ran: Source = ran) -> str:
            index, line = ran.place_of(int(found[2]))
            return f"{found[1]}cell {ran.old_blocks[index].cell}:{line}"

        text = re.sub(rf"({re.escape(source.path.name)}:)(\d+)", place, text)
    return text


def _of_map(result: Result, use: MapUse) -> Iterator[str]:
    yield f"{result.place_of(use).place}: {use.title}"
    if use.name and use.port and result.module:
        body = use.title.partition("(")[2][:-1]
        mesh = ", mesh" * ("mesh = mesh or" in use.port.statements)
        body = body if body.isidentifier() else "..."
        yield f"  write: {result.module.stem}.{use.name}({body}{mesh})"
    if (verdict := result.verdict_of(use)) != "same":
        yield f"  {'not checked' if result.request.edits else 'not ported'}: {verdict}"
        return
    is_same_alone = result.verdict_of(use, result.outcome) == "same"
    how = "checked" if is_same_alone else "checked under the runner only"
    yield f"  {how}: the same results, in {many(len(use.signatures), 'distinct call')}"


def _of_edits(result: Result) -> Iterator[list[str]]:
    if result.edited:
        places: dict[str | None, list[str]] = {}
        for item in result.edited:
            places.setdefault(item.patch, []).append(item.place)
        heading = "Patches that the run relied on, and that the edits replace:"
        if not result.request.edits:
            heading = "Patches that the run relied on, and that `port --write` would replace:"
        yield [heading, *(f"  {patch}  {', '.join(at)}" for patch, at in places.items())]
    if result.left:
        heading = "To edit by hand:"
        if result.has_passed:
            heading = "Not edited. The check passed without these, but other values may need them:"
        patch = lambda item: f"{item.patch}: " if item.patch else ""
        yield [heading, *(f"  {item.place}: {patch(item)}{item.advice}" for item in result.left)]


def _of_libraries(result: Result) -> Iterator[list[str]]:
    for library in result.libraries:
        name = " ".join(filter(None, [library.name, library.version]))
        used = ", ".join(library.patches[:5]) + " and more" * (len(library.patches) > 5)
        if not library.needs_runner:
            yield [f"{name} got the old behaviour of {used}. Without the runner it gets today's."]
            continue
        remedy = "No release is known that does not; try the latest."
        if library.lowest:
            remedy = f"The lowest release that does not is {library.lowest}."
        lines = [f"{name} still needs the runner, for {used}.", remedy]
        lines += ["These lines may meet its changes on the way:"] * bool(library.changes)
        yield [*lines, *(f"  {item.place}: {item.advice}" for item in library.changes)]


def _of_check(result: Result) -> Iterator[list[str]]:
    if not (outcome := result.outcome):
        return
    old = outcome.old
    against = (
        "the run under the runner" if old is result.recording else f"the recording of JAX {old.jax}"
    )
    yield [f"Without jax-compat, against {against}:", *_of_outcome(outcome)]
    if result.aided:
        yield ["The same program under the runner:", *_of_outcome(result.aided)]
        if not result.aided.verdict.exit_code:
            yield ["So the maps are ported, and what is in the way is a patch or a library above."]
        else:
            yield [
                "If the program reads the clock, or what an earlier run left outside the working",
                "folder, its runs differ by themselves. Keep the first with --record FILE, clear",
                "that state, and run `jax-compat verify --ported --against FILE`.",
            ]
    counts = {
        run: f"{n['in_calls']} in those calls and {n['elsewhere']} elsewhere"
        for run, n in result.compilations.items()
    }
    if "ported" in counts and result.has_passed:
        yield [f"Compilations: {counts['ported']}; under the runner, {counts['runner']}."]
    unreached = [shown(source.path) for source in result.sources if not source.has_run]
    gaps = [*coverage.unwatched(outcome), "code, shapes and values that this run did not reach"]
    gaps += [f"the edits to files that did not run: {', '.join(unreached)}"] * bool(unreached)
    if result.unedited:
        files = coverage.some(map(shown, result.unedited))
        gaps.append(f"files that use JAX, and are edited only with --include: {files}")
    if result.other_changes:
        changes = ", ".join(f"{item.patch} ({item.place})" for item in result.other_changes)
        gaps.append(f"other arguments to functions that have changed, which may need {changes}")
    yield ["Not checked:", *(f"  {gap}" for gap in gaps), *coverage.notes(outcome)]


def _of_outcome(outcome: Outcome) -> Iterator[str]:
    data = of_verify.as_data(outcome)
    calls, values = data["calls"], data["values"]
    yield (
        f"  {calls['agreeing']} of {many(len(outcome.old.calls), 'call')} and "
        f"{values['agreeing']} of {many(values['compared'], 'compared value')} agree"
    )
    if first := data["first_difference"]:
        yield (
            f"  call {first['call']}, {first['function']} at {first['file']}:{first['line']}: "
            f"{first['path']} {first['where']} is {first['new']}, and was {first['old']}"
        )
        if first["inputs_differ"]:
            yield "  That is an input, so the cause lies before this call."
    elif parting := data["different_calls"]:
        old, new = (
            c["function"] + f" at {c['file']}:{c['line']}" if c else "no call"
            for c in parting.values()
        )
        yield f"  the runs part: {new} in place of {old}"
    if outcome.findings.new.end == "failed":
        yield "  it failed:"
        yield from (
            f"    {s}" for s in outcome.findings.new.error.strip().splitlines()[-_LINES_OF_ERROR:]
        )


def _ending(result: Result) -> Iterator[str]:
    if result.recording.end == "failed":
        yield "The program has failed under the runner, so later maps are missing."
    if not result.outcome:
        yield "The program has called no map that needs a port."
        return
    count = sum(result.verdict_of(use) == "same" for use in result.maps)
    module = [shown(result.module)] if result.module and result.module_text else []
    if not result.request.edits:
        yield f"Ported {count} of {len(result.maps)}" + "".join(f", to {m}" for m in module) + "."
    else:
        names = ", ".join([*(shown(source.path) for source in result.sources), *module])
        verb = "Wrote" if result.is_written else "Would write"
        yield f"Ported {count} of {len(result.maps)}. {verb} {names or 'nothing'}."
    has_passed = result.has_passed and count == len(result.maps)
    yield "The check has passed." if has_passed else "The check has NOT passed."
    if has_passed and result.errors and result.request.edits:
        yield "But the port is not complete, since some files could not be edited."
