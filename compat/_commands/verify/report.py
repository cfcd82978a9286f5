"""An outcome as plain data, and that in words."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import coverage
from .causes import Cause, explain_failure
from .coverage import many
from .findings import Difference, Findings, Pair
from .recording import RecordedCall, Recording, Run
from .verdict import Outcome, Verdict

_LINES_OF_ERROR, _MOST_CAUSES_IN_FULL = 12, 2


def as_data(outcome: Outcome) -> dict[str, Any]:
    findings, verdict, counts = outcome.findings, outcome.verdict, outcome.findings.counts
    old = {"explanation": explain_failure(outcome.old.error), "version": outcome.old.version}
    kinds = ("compared", "agreeing", "left_out")
    return {
        "verdict": verdict.name.lower(),
        "exit_code": verdict.exit_code,
        "as": outcome.imitated,
        "old": {**_run(outcome.old), **old},
        "new": _run(findings.new),
        "calls": {
            "compared": len(findings.pairs),
            "agreeing": _agreeing(findings),
            "left_out": len(findings.only_old) + len(findings.only_new),
        },
        "values": {kind: counts[kind] for kind in kinds},
        "largest_error": _difference(outcome, findings, "largest"),
        "first_drift": _difference(outcome, findings, "drift"),
        "first_difference": _difference(outcome, findings, "first"),
        "different_calls": _parting(findings),
        "with_itself": outcome.again
        and {
            "first_difference": _difference(outcome, outcome.again, "first"),
            "different_calls": _parting(outcome.again),
        },
        "matches": [cause._asdict() for cause in outcome.causes],
        "coverage": {
            "never_compared": [_call(call) for call in findings.only_old],
            "unwatched_lines": list(findings.unwatched),
            "unwatched": list(coverage.unwatched(outcome)),
            **{kind: counts[kind] for kind in ("summarised", "unmeasured")},
            "noisy": findings.noisy,
        },
        "notes": list(coverage.notes(outcome)),
    }


def _agreeing(findings: Findings) -> int:
    return sum(not pair.judgement.first for pair in findings.pairs)


def _run(recording: Run) -> dict[str, Any]:
    fields = ("jax", "platform", "devices", "end", "error")
    return {**{name: getattr(recording, name) for name in fields}, "calls": len(recording.calls)}


def _call(call: RecordedCall | None) -> dict[str, Any] | None:
    if call is None:
        return None
    file, _, line = call.called_at.rpartition(":")
    where = {"file": file, "line": int(line), "made_at": call.made_at}
    return {"call": call.number, "function": call.title, **where}


def _parting(findings: Findings) -> dict[str, Any] | None:
    parting = findings.parting
    return {"old": _call(parting[0]), "new": _call(parting[1])} if parting else None


def _pick(findings: Findings, which: str) -> tuple[Pair, Difference] | None:
    """`which` is "first", "largest" or "drift"."""
    pair = getattr(findings, which)
    return pair and (pair, getattr(pair.judgement, which))


def _difference(outcome: Outcome, findings: Findings, which: str) -> dict[str, Any] | None:
    if not (picked := _pick(findings, which)):
        return None
    pair, difference = picked
    gap = difference.gap
    return {
        # The lines are those of the program as it is now.
        **(_call(pair.new) or {}),
        "call": pair.old.number,
        "inputs_differ": difference.is_input,
        "path": difference.path,
        "where": gap.where,
        "old": _plain(gap.old),
        "new": _plain(gap.new),
        "absolute_error": _plain(gap.absolute),
        "relative_error": _plain(gap.relative),
        "tolerance": _plain(gap.tolerance),
        "measured": gap.is_measured,
        "rtol": outcome.tolerances.rtol or 0,
        "atol": outcome.tolerances.atol or 0,
        "factor": _plain(difference.factor),
    }


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def as_text(outcome: Outcome) -> str:
    unwatched = [f"  {line}" for line in coverage.unwatched(outcome)]
    paragraphs = [
        [outcome.verdict.headline.replace("under the runner", _side(outcome))],
        _totals(outcome),
        *_findings(outcome),
        *_causes(outcome.causes),
        *_failures(outcome),
        ["Not watched:", *unwatched],
        list(coverage.notes(outcome)),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _side(outcome: Outcome) -> str:
    return "under the runner" if outcome.imitated else "without jax-compat"


def _totals(outcome: Outcome) -> list[str]:
    findings, counts = outcome.findings, outcome.findings.counts
    if not counts["compared"]:
        return []
    largest = _pick(findings, "largest")
    how = f"with --as {outcome.imitated}" if outcome.imitated else "without the runner"
    return [
        f"JAX {outcome.old.jax}, against JAX {findings.new.jax} {how}:",
        f"  {_agreeing(findings)} of {many(len(findings.pairs), 'call')} and "
        f"{counts['agreeing']} of {many(counts['compared'], 'value')} agree",
        f"  largest error: {_size(largest[1])}, in {largest[1].path} "
        f"of call {largest[0].old.number}"
        if largest
        else "  largest error: 0",
    ]


def _findings(outcome: Outcome) -> Iterator[list[str]]:
    findings = outcome.findings
    if outcome.verdict is Verdict.NOTHING_COMPARED:
        yield ["The runs have no call of a parallel map, jit, a transform or a loop in common."]
    if outcome.again:
        yield [
            "Two runs under the runner differ from each other. Seed every generator, and look for",
            "the clock, the order of a set, and files outside the working folder.",
        ]
        for name, each in (("first run", findings), ("second run", outcome.again)):
            found = list(_first_difference(each, name))
            yield from found or [[f"The {name} agrees with the old JAX there."]]
        return
    if drift := _pick(findings, "drift"):
        yield [
            f"An error has built up by {_place(drift[0].new, drift[0].old.number)}.",
            f"It is {_size(drift[1])}, in {drift[1].path}.",
            "That is the sum of its errors so far, which arise between the calls."
            if drift[1].is_summed
            else "The recording has only a summary of that array, so it could not be set back, "
            "and the later calls' tolerances are wider.",
        ]
    if outcome.verdict is not Verdict.RUNNER_FAILED:
        yield from _first_difference(findings, "runner" if outcome.imitated else "new run")


def _first_difference(findings: Findings, new_side: str) -> Iterator[list[str]]:
    sides = "old JAX", new_side
    if picked := _pick(findings, "first"):
        pair, difference = picked
        gap = difference.gap
        where = f", {gap.where}" if gap.where[:1].isalpha() else f" at {gap.where}"
        lines = [
            f"The first difference is in {_place(pair.new, pair.old.number)}, made at "
            f"{pair.new.made_at}:",
            f"  {difference.path}{where if gap.where else ''}",
            *(f"  {side + ':':12}{_number(x)}" for side, x in zip(sides, (gap.old, gap.new))),
            f"  {'error:':12}{_size(difference)}",
        ]
        if gap.tolerance:
            source = "from the call's measured noise" if gap.is_measured else "which is fixed"
            lines.append(f"  {'tolerance:':12}{gap.tolerance:.2g}, {source}")
        if difference.factor:
            factor = f"{difference.factor:.5g}"
            lines.append(f"  Every element is {factor} times as large in the old JAX.")
        yield [*lines, _blame(findings, pair, difference)]
    elif parting := findings.parting:
        calls = (_place(call, call.number) if call else "no further call" for call in parting)
        yield ["The runs part here:", *(f"  {s + ':':12}{call}" for s, call in zip(sides, calls))]


def _blame(findings: Findings, pair: Pair, difference: Difference) -> str:
    if not difference.is_input:
        return "The inputs agree, so the call itself differs, or a value that it closes over."
    before = [each.new for each in findings.pairs if each.old.number < pair.old.number]
    since = f", and after the one at {before[-1].called_at}" if before and pair.old.order else ""
    return f"The inputs already differ, so the cause lies before this call{since}."


def _causes(causes: list[Cause]) -> Iterator[list[str]]:
    """A large call uses many functions that have changed in some corner."""
    is_few = len(causes) <= _MOST_CAUSES_IN_FULL
    for cause in causes:
        if is_few or cause.is_likely:
            heading = f"The cause may be {cause.row!r} in {cause.page}, at {cause.site}:"
            yield [heading, f"  {cause.text}."]
    if others := [cause for cause in causes if not (is_few or cause.is_likely)]:
        heading = (
            f"The program used functions there whose behaviour has changed. See {others[0].page}:"
        )
        yield [heading, *(f"  {cause.row}, at {cause.site}" for cause in others)]


def _failures(outcome: Outcome) -> Iterator[list[str]]:
    if outcome.old.end == "failed":
        yield _old_failure(outcome.old)
    if outcome.findings.new.end == "failed":
        yield _failure(_side(outcome).capitalize(), outcome.findings.new)


def _old_failure(old: Recording) -> list[str]:
    lines = _failure("On the old JAX", old)
    return [*lines, *filter(None, [explain_failure(old.error)])]


def _failure(side: str, run: Run) -> list[str]:
    last = run.error.strip().splitlines()[-_LINES_OF_ERROR:]
    return [f"{side}, it failed after {many(len(run.calls), 'call')}:", *(f"  {s}" for s in last)]


def of_recording(old: Recording, file: Path) -> str:
    lines = [f"{file} holds {many(len(old.calls), 'call')}{f' on JAX {old.jax}' * bool(old.jax)}."]
    return "\n".join(lines + (_old_failure(old) if old.end == "failed" else []))


def _place(call: RecordedCall, number: int) -> str:
    return f"call {number}, {call.title} at {call.called_at}"


def _size(difference: Difference) -> str:
    gap = difference.gap
    if gap.absolute is None:
        return f"{gap.where} differs"
    return f"{gap.absolute:.2g} (relative {gap.relative:.2g})"


def _number(value: Any) -> str:
    return f"{value:.8g}" if isinstance(value, float) else str(value)
