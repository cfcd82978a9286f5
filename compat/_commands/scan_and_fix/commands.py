"""`scan` and `fix`, from paths to an exit code."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from . import files, output, project
from .analysis import FileAnalysis, analyse
from .discovery import find_files
from .findings import Finding, Mend
from .output import Errors, Listed, counted, say
from .own_modules import OwnModules
from .rules import Rule, Selection
from .text import SourceError

#: For some files, the content before the rewrite and after it.
Contents = dict[Path, tuple[bytes, bytes]]


def _exit_code(errors: Errors, *, has_work_left: bool) -> int:
    if errors:
        return 2
    return 1 if has_work_left else 0


def scan(paths: list[str], selection: Selection, *, as_json: bool) -> int:
    analyses, errors = _process(paths, selection, rewrite=False, write=False)
    listed, releases = _listed(analyses), project.releases_of(analyses)
    if as_json:
        output.print_json(listed, errors, releases, files=len(analyses))
    else:
        output.print_findings(listed, sys.stdout)
        for line in output.scan_summary(listed, len(analyses), releases):
            say(line)
        if count := project.unconfirmed_changes(analyses):
            say(
                f"Not listed: {counted(count, 'use')} of behaviour that has changed, because "
                "nothing shows that the code is older than the change. If it is, give its JAX "
                "release with --as."
            )
    output.print_errors(errors)
    return _exit_code(errors, has_work_left=bool(listed))


def fix(paths: list[str], selection: Selection, *, as_json: bool, diff: bool, check: bool) -> int:
    write = not (diff or check)
    is_filter = write and "-" in paths
    if is_filter and (as_json or len(paths) > 1):
        say(
            "error: `fix -` prints the fixed source, so it takes no other path and no JSON",
            sys.stderr,
        )
        return 2

    analyses, errors = _process(paths, selection, rewrite=True, write=write)
    changed = [analysis for analysis in analyses if analysis.diff]
    listed = _listed(analyses)
    left = [entry for entry in listed if entry[1].mend is not Mend.FIX]
    if as_json:
        report = [
            {"filename": analysis.path} | ({"diff": analysis.diff} if diff else {})
            for analysis in changed
        ]
        releases = project.releases_of(analyses)
        output.print_json(left, errors, releases, files=len(analyses), changed=report)
    else:
        # Standard output is kept for a patch or for fixed source.
        stream = sys.stderr if diff or is_filter else sys.stdout
        verb = "Fixed" if write else "Would fix"
        for analysis in changed:
            if diff:
                sys.stdout.buffer.write(analysis.diff.encode(errors="surrogateescape"))
            else:
                say(f"{verb} {analysis.path}", stream)
        output.print_findings(left, stream)
        mended = [f for _, f in listed if f.mend is Mend.FIX and not f.rule.is_silent_change]
        where = f"{len(changed)} of {counted(len(analyses), 'file')}"
        rest = f"{len(left)} left for `jax-compat run` or an edit by hand"
        say(f"{verb} {counted(len(mended), 'use')} in {where}; {rest}.", stream)
    output.print_errors(errors)

    unmended = any(not finding.rule.is_silent_change for _, finding in left)
    unwritten = bool(changed) and not write
    return _exit_code(errors, has_work_left=unmended or unwritten)


def _process(
    paths: list[str], selection: Selection, *, rewrite: bool, write: bool
) -> tuple[list[FileAnalysis], Errors]:
    analyses: list[FileAnalysis] = []
    errors: Errors = []
    found = find_files(paths, lambda path, cause: errors.append((path, cause)))
    own = OwnModules(found)
    contents: Contents = {}
    for path in output.with_progress(found):
        try:
            with _collector_paused():
                analysis, raw, result = _process_file(path, selection, own, rewrite, write)
            analyses.append(analysis)
            if rewrite and (analysis.diff or analysis.suspicions.findings):
                contents[path] = raw, result
        except SourceError as error:
            errors.append((path, str(error)))
    errors += [(analysis.path, fault) for analysis in analyses for fault in analysis.faults]
    project.confirm_suspicions(analyses)
    project.confirm_changes(analyses)
    if rewrite:
        errors += _keep_warnings(analyses, contents, selection, own, write)
    if Rule.SHADOWED in selection:
        project.warn_of_shadowing(analyses)
    return analyses, errors


def _process_file(
    path: Path, selection: Selection, own: OwnModules, rewrite: bool, write: bool
) -> tuple[FileAnalysis, bytes, bytes]:
    result = raw = files.read(path)
    try:
        analysis, result = analyse(path, raw, selection, rewrite=rewrite, own=own)
    finally:
        if write and path == files.STDIN:  # even after an error, so that a filter loses nothing
            sys.stdout.buffer.write(result)
    if write and path != files.STDIN and result != raw:
        files.write(path, raw, result)
    return analysis, raw, result


def _keep_warnings(
    analyses: list[FileAnalysis],
    contents: Contents,
    selection: Selection,
    own: OwnModules,
    write: bool,
) -> Errors:
    """Note the code's age in each file whose warnings a later scan would otherwise not give."""
    has_warnings = any(finding.rule.is_silent_change for _, finding in _listed(analyses))
    if not (has_warnings and any(each.diff for each in analyses)):
        return []
    # A later scan may be given no --as.
    unaided = replace(selection, written_for=None)
    after = [
        analyse(each.path, contents[each.path][1], unaided, rewrite=False, own=own)[0]
        if each.diff
        else replace(each, findings=[], written_for=None)
        for each in analyses
    ]
    lost, releases, errors = (
        project.lose_warnings(analyses, after),
        project.releases_of(analyses),
        [],
    )
    for analysis in (each for each in analyses if each.path in lost):
        path, (raw, fixed) = analysis.path, contents[analysis.path]
        try:
            noted, result = analyse(path, raw, selection, rewrite=True, own=own, noting=releases)
            if write and path == files.STDIN:
                sys.stdout.buffer.write(result.removeprefix(fixed))
            elif write:
                files.write(path, fixed, result)
            analysis.diff = noted.diff
        except SourceError as error:
            errors.append((path, str(error)))
    return errors


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large syntax tree would be traversed by the collector again and again as it grows."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _listed(analyses: list[FileAnalysis]) -> Listed:
    return [
        (a.path, finding) for a in analyses for finding in sorted(a.findings, key=Finding.place)
    ]
