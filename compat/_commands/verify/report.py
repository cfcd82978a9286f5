"""An outcome as plain data, and that in words."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .causes import Cause, explain_failure
from .comparison import Comparison, Difference, is_magnified
from .recording import RecordedCall, Recording
from .verdict import Outcome, Verdict

_LINES_OF_ERROR, _MOST_CAUSES_IN_FULL = 12, 2


def as_data(outcome: Outcome) -> dict[str, Any]:
    comparison, verdict = outcome.comparison, outcome.verdict
    return {
        "verdict": verdict.name.lower(),
        "exit_code": verdict.exit_code,
        "as": outcome.imitated,
        "old": {**_run(outcome.old), "explanation": explain_failure(outcome.old.error)},
        "new": _run(outcome.new),
        "calls": {
            "compared": len(comparison.pairing.pairs),
            "agreeing": comparison.calls_agreeing,
            "left_out": len(comparison.pairing.left_out),
        },
        "values": {
            "compared": comparison.values,
            "agreeing": comparison.values_agreeing,
            "left_out": comparison.values_left_out,
        },
        "largest_error": _difference(comparison.largest),
        "first_drift": _difference(comparison.drift),
        "first_difference": _difference(comparison.jump),
        "different_calls": _parting(comparison),
        "with_itself": outcome.with_itself
        and {
            "first_difference": _difference(outcome.with_itself.jump),
            "different_calls": _parting(outcome.with_itself),
        },
        "matches": [cause._asdict() for cause in outcome.causes],
        "notes": [*outcome.notes, *_notes(outcome)],
    }


def _run(recording: Recording) -> dict[str, Any]:
    fields = ("jax", "platform", "devices", "end", "error")
    return {**{name: getattr(recording, name) for name in fields}, "calls": len(recording.calls)}


def _call(call: RecordedCall | None) -> dict[str, Any] | None:
    if call is None:
        return None
    file, _, line = call.called_at.rpartition(":")
    where = {"file": file, "line": int(line), "made_at": call.made_at}
    return {"call": call.number, "function": call.title, **where}


def _parting(comparison: Comparison) -> dict[str, Any] | None:
    parting = comparison.pairing.parting
    return {"old": _call(parting[0]), "new": _call(parting[1])} if parting else None


def _difference(difference: Difference | None) -> dict[str, Any] | None:
    if difference is None:
        return None
    gap = difference.gap
    return {
        # The lines are those of the program as it is now.
        **(_call(difference.new) or {}),
        "call": difference.old.number,
        "inputs_differ": difference.is_input,
        "path": difference.path,
        "where": gap.where,
        "old": _plain(gap.old),
        "new": _plain(gap.new),
        "absolute_error": _plain(gap.absolute),
        "relative_error": _plain(gap.relative),
        **gap.tolerance._asdict(),
        "factor": _plain(difference.factor),
    }


def _plain(value: Any) -> Any:
    """JSON has no NaN, infinity or complex number."""
    is_odd = isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value))
    return str(value) if is_odd else value


def _notes(outcome: Outcome) -> Iterator[str]:
    comparison, old, new = outcome.comparison, outcome.old, outcome.new
    if old.end == "stopped":
        yield f"The program was stopped after {_many(len(old.calls), 'call')}."
    if old.devices and new.devices and old.devices != new.devices:
        yield f"The old run had {_many(old.devices, 'device')}, and the new one {new.devices}."
    if left_out := comparison.pairing.left_out:
        titles = ", ".join(dict.fromkeys(call.title for call in left_out))
        yield f"Left out are {_many(len(left_out), 'call')} that only one run made: {titles}."
    if count := comparison.values_left_out:
        yield f"Left out are {_many(count, 'input')} that only one run passed."
    if count := comparison.values_tiny:
        yield (
            f"For {_many(count, 'value')}, the comparison shows only that both runs are below "
            "--atol."
        )


def as_text(outcome: Outcome) -> str:
    paragraphs = [
        [outcome.verdict.headline],
        _totals(outcome),
        *_findings(outcome),
        *_causes(outcome.causes),
        *_failures(outcome),
        as_data(outcome)["notes"],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _totals(outcome: Outcome) -> list[str]:
    comparison, largest = outcome.comparison, outcome.comparison.largest
    if not comparison.values:
        return []
    calls, values = len(comparison.pairing.pairs), comparison.values
    return [
        f"JAX {outcome.old.jax}, against JAX {outcome.new.jax} with --as {outcome.imitated}:",
        f"  {comparison.calls_agreeing} of {_many(calls, 'call')} and "
        f"{comparison.values_agreeing} of {_many(values, 'value')} agree"
        + ("" if comparison.jump or not comparison.drift else "; the others differ by rounding"),
        f"  largest error: {_size(largest)}, in {largest.path} of call {largest.old.number}"
        if largest
        else "  largest error: 0",
    ]


def _findings(outcome: Outcome) -> Iterator[list[str]]:
    comparison = outcome.comparison
    if outcome.verdict is Verdict.NOTHING_COMPARED:
        yield [
            "The runs have no call of a parallel map or of jit in common. Calls in child",
            "processes, and those under a `lax.scan` that is not itself jitted, are not seen.",
        ]
    if outcome.with_itself:
        yield [
            "Two runs under the runner differ from each other. Seed every generator, and look for",
            "the clock, the order of a set, and files that an earlier run has left.",
        ]
        yield from _first_difference(outcome.with_itself, ("first run", "second run"))
        return
    if drift := comparison.drift:
        yield [
            f"The error exceeds the tolerance in {_place(drift.new, drift.old.number)}.",
            f"It is {_size(drift)}, in {drift.path}.",
            "That is in a few weights only, as when an optimizer like Adam magnifies rounding."
            if is_magnified(drift)
            else "It has built up step by step.",
            f"To compare only the calls before, add --calls {drift.old.number - 1}.",
        ]
    if outcome.verdict is not Verdict.RUNNER_FAILED:
        yield from _first_difference(comparison, ("old JAX", "runner"))


def _first_difference(comparison: Comparison, sides: tuple[str, str]) -> Iterator[list[str]]:
    if jump := comparison.jump:
        gap = jump.gap
        where = f", {gap.where}" if gap.where[:1].isalpha() else f" at {gap.where}"
        lines = [
            f"The first {'jump' if comparison.drift else 'difference'} is in "
            f"{_place(jump.new, jump.old.number)}, made at {jump.new.made_at}:",
            f"  {jump.path}{where if gap.where else ''}",
            *(f"  {side + ':':12}{_number(x)}" for side, x in zip(sides, (gap.old, gap.new))),
            f"  {'error:':12}{_size(jump)}",
        ]
        if gap.tolerance.rtol or gap.tolerance.atol:
            lines.append(
                f"  {'tolerance:':12}--rtol {gap.tolerance.rtol:g} --atol {gap.tolerance.atol:g}"
            )
        if jump.factor:
            lines.append(f"  Every element is {jump.factor:.4g} times as large in the {sides[0]}.")
        yield [*lines, _blame(comparison, jump)]
    elif parting := comparison.pairing.parting:
        calls = (_place(call, call.number) if call else "no further call" for call in parting)
        yield ["The runs part here:", *(f"  {s + ':':12}{call}" for s, call in zip(sides, calls))]


def _blame(comparison: Comparison, jump: Difference) -> str:
    if jump.is_input:
        before = [new for old, new in comparison.pairing.pairs if old.number < jump.old.number]
        since = f", and after the one at {before[-1].called_at}" if before else ""
        return f"The inputs already differ, so the cause lies before this call{since}."
    if comparison.jump_had_equal_inputs:
        return "The inputs agree, so the call itself differs, or a value that it closes over."
    return (
        "The inputs agree but for rounding, so the call itself differs, or a value that it closes "
        "over.\nOr it magnifies rounding, as a comparison or a division by nearly 0 can."
    )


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
    if outcome.new.end == "failed":
        yield _failure("Under the runner", outcome.new)


def _old_failure(old: Recording) -> list[str]:
    lines = _failure("On the old JAX", old)
    return [*lines, *filter(None, [explain_failure(old.error)])]


def _failure(side: str, run: Recording) -> list[str]:
    last = run.error.strip().splitlines()[-_LINES_OF_ERROR:]
    return [f"{side}, it failed after {_many(len(run.calls), 'call')}:", *(f"  {s}" for s in last)]


def of_recording(old: Recording, file: Path) -> str:
    lines = [f"{file} holds {_many(len(old.calls), 'call')}{f' on JAX {old.jax}' * bool(old.jax)}."]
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


def _many(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"
