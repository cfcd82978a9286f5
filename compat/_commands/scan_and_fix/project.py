"""Findings that no single file settles."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from ..._settings import JAX_ARRAY_FROM, NEW_RANDOM_STREAM_FROM
from .analysis import FileAnalysis
from .findings import Finding, Location, Mend
from .releases import Releases
from .rules import Rule

_OUR_PACKAGE = Path(__file__).resolve().parents[2]
_MAPS = {"compat.xmap", "compat.pjit"}


def releases_of(analyses: list[FileAnalysis]) -> Releases:
    if analyses and (given := analyses[0].written_for):
        return Releases(given, given)
    if len(analyses) == 1 and (pinned := analyses[0].pinned):
        return Releases(pinned, pinned)
    signs = (analysis.removals | analysis.signs_of_age for analysis in analyses)
    fitting = Releases.fitting(set().union(*signs))
    pins = [analysis.pinned for analysis in analyses if analysis.pinned]
    return replace(fitting, likeliest=max(pins)) if pins else fitting


def confirm_suspicions(analyses: list[FileAnalysis]) -> None:
    """Report a silent change in each file that is old enough, or else once for the project."""
    stream_is_chosen = any(analysis.suspicions.sets_random_stream for analysis in analyses)
    rules = [Rule.HOST_LOCAL] if stream_is_chosen else [Rule.HOST_LOCAL, Rule.RANDOM_STREAM]
    for rule in rules:
        if _is_affected(rule, analyses):
            suspects = [(a, f) for a in analyses for f in a.suspicions.findings if f.rule is rule]
            in_old_files = [(a, f) for a, f in suspects if _is_affected(rule, [a])]
            for analysis, finding in in_old_files or suspects[:1]:
                analysis.findings.append(finding)


def confirm_changes(analyses: list[FileAnalysis]) -> None:
    """Report the signs of each change that the code may be older than."""
    releases = releases_of(analyses)
    for analysis in analyses:
        analysis.findings += [
            finding
            for finding in analysis.suspicions.findings
            if finding.change and releases.may_predate(Version(finding.change.changed))
        ]


def lose_warnings(before: list[FileAnalysis], after: list[FileAnalysis]) -> set[Path]:
    """The files with a warning that a rewrite leaves true, but for which it leaves no evidence."""

    def warnings(analyses: list[FileAnalysis]) -> set[tuple[Path, Rule, str | None]]:
        found = ((analysis.path, each) for analysis in analyses for each in analysis.findings)
        silent = (pair for pair in found if pair[1].rule.is_silent_change)
        return {(path, each.rule, each.name) for path, each in silent if each.mend is not Mend.FIX}

    confirm_suspicions(after)
    confirm_changes(after)
    signs = {(a.path, each.rule, each.name) for a in after for each in a.suspicions.findings}
    return {path for path, _, _ in warnings(before) & signs - warnings(after)}


def unconfirmed_changes(analyses: list[FileAnalysis]) -> int:
    """How many signs of a change go unreported only because the code's age is unknown."""
    if releases_of(analyses).last:
        return 0
    return sum(len(analysis.suspicions.findings) for analysis in analyses)


def _is_affected(rule: Rule, analyses: list[FileAnalysis]) -> bool:
    releases = releases_of(analyses)
    if rule is Rule.RANDOM_STREAM:
        # What 0.6.0 removed had been deprecated since before 0.5.0 changed the stream.
        return releases.end_before(Version("0.6.0")) and releases.start_before(
            NEW_RANDOM_STREAM_FROM
        )
    uses_maps = any(
        removal.stand_in in _MAPS for analysis in analyses for removal in analysis.removals
    )
    return uses_maps and releases.start_before(JAX_ARRAY_FROM)


def warn_of_shadowing(analyses: list[FileAnalysis]) -> None:
    """Warn once for each `compat` of the project's own that a fixed file would import."""
    seen = set()
    for analysis in analyses:
        for module in _rival_modules(analysis.path) if analysis.needs_compat else ():
            if module not in seen:
                seen.add(module)
                message = (
                    f"{os.path.relpath(module)} would hide jax-compat's `compat` package from the "
                    "fixed code; rename it, or leave the code unfixed and use `jax-compat run`"
                )
                where = min(analysis.findings, key=Finding.place, default=None)
                location = where.location if where else Location(None, 1, 1)
                analysis.findings.append(Finding(Rule.SHADOWED, location, message, Mend.PERSON))


def _rival_modules(file: Path) -> Iterator[Path]:
    """Look where `sys.path` may start: each folder above the file that is not a package."""
    here = Path.cwd()
    for folder in file.absolute().parents:
        is_package = os.path.exists(folder / "__init__.py")
        if folder == here or not is_package:
            for module in (folder / "compat.py", folder / "compat" / "__init__.py"):
                if os.path.isfile(module) and module.resolve().parent != _OUR_PACKAGE:
                    yield module
        if folder == here or os.path.exists(folder / ".git"):
            return
