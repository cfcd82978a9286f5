"""What `scan` and `fix` print."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from .findings import Finding, Mend
from .releases import Releases

Listed = list[tuple[Path, Finding]]
Errors = list[tuple[Path, str]]

_FILES_BEFORE_PROGRESS = 20
_WHOSE = {
    Mend.FIX: "for `jax-compat fix`",
    Mend.RUNNER: "only for `jax-compat run`",
    Mend.PERSON: "to edit by hand",
}
_CAVEAT = "The source does not show everything: `jax-compat run --report` lists the patches in use."


def say(text: str, stream: TextIO | None = None) -> None:
    """Print, even a path that the stream's encoding cannot spell."""
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def with_progress(paths: list[Path]) -> Iterator[Path]:
    shown = sys.stderr.isatty() and len(paths) >= _FILES_BEFORE_PROGRESS
    for done, path in enumerate(paths):
        if shown:
            print(f"\r{done}/{len(paths)} files", end="", file=sys.stderr, flush=True)
        yield path
    if shown:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def print_findings(listed: Listed, stream: TextIO) -> None:
    for path, finding in listed:
        at = finding.location
        cell = "" if at.cell is None else f"cell {at.cell}:"
        place = f"{path}:{cell}{at.line}:{at.column}"
        say(f"{place}: {finding.rule.code} {finding.message} [{finding.mend.value}]", stream)


def print_errors(errors: Errors) -> None:
    for path, cause in errors:
        say(f"error: {path}: {cause}", sys.stderr)


def scan_summary(listed: Listed, files: int, releases: Releases) -> Iterator[str]:
    if not listed:
        yield f"No findings in {counted(files, 'file')}."
        yield _CAVEAT
        return
    mends = Counter(finding.mend for _, finding in listed)
    shares = ", ".join(f"{mends[mend]} {whose}" for mend, whose in _WHOSE.items() if mends[mend])
    yield (
        f"\n{counted(len(listed), 'finding')} in {len({path for path, _ in listed})} of "
        f"{counted(files, 'file')}: {shares}."
    )
    yield _CAVEAT
    if releases.suggestion:
        fit = f"fits JAX {releases.first} to {releases.last}"
        if releases.first is None:
            fit = f"fits JAX up to {releases.last}"
        elif releases.is_mixed:
            fit = (
                f"mixes names that were removed after JAX {releases.last} with names that were "
                f"added in {releases.first}"
            )
        yield f"The code {fit}. Try: jax-compat run --as {releases.suggestion} SCRIPT"


def print_json(listed: Listed, errors: Errors, releases: Releases, **more: Any) -> None:
    findings = [
        {
            "filename": str(path),
            "cell": finding.location.cell,
            "line": finding.location.line,
            "column": finding.location.column,
            "code": finding.rule.code,
            "message": finding.message,
            "name": finding.name,
            "library": finding.removal and finding.removal.library,
            "removed_in": finding.removal and finding.removal.removed,
            "replacement": finding.replacement,
            "mend": finding.mend.value,
        }
        for path, finding in listed
    ]
    report = {
        "findings": findings,
        "errors": [{"filename": path, "message": cause} for path, cause in errors],
        "releases": {
            "first": releases.first,
            "last": releases.last,
            "suggested_as": releases.suggestion,
        },
        **more,
    }
    print(json.dumps(report, indent=2, default=str))
