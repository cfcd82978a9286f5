"""Says what a verdict does not cover."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.version import Version

from ..._settings import SHARD_MAP_FROM
from .lockstep import MOST_DIFFERENCES
from .verdict import Outcome
from .working_copy import Workplace

_PRODUCTS = {"gpu": "TF32", "cuda": "TF32", "rocm": "TF32", "tpu": "bfloat16"}


def unwatched(outcome: Outcome) -> Iterator[str]:
    findings, old = outcome.findings, outcome.old
    last = max((pair.new.number for pair in findings.pairs), default=0)
    if lines := [line for line, calls in findings.unwatched.items() if calls < last]:
        yield f"JAX operations at {some(lines)}, except as they reach a later call's inputs"
    if lines := [line for line, calls in findings.unwatched.items() if calls >= last]:
        yield f"JAX operations after the last compared call, at {some(lines)}"
    if old.end == "stopped":
        yield f"the rest of the program, which was stopped after {many(len(old.calls), 'call')}"
    if not old.loops:
        yield "scan, while_loop, fori_loop and cond outside jit, and child processes"
    if "Partial" not in old.also:
        yield "jvp, linearize and the arrays in a Partial, which a new recording would have"
    yield "values that leave a call only through a callback or jax.debug.print"
    if (count := max(old.processes, findings.new.processes)) > 1:
        yield f"the other processes of this job of {count}, which each need their own verify"
    yield "Python and NumPy code between calls, and processes that do not inherit PYTHONPATH"


def notes(outcome: Outcome) -> Iterator[str]:
    yield from outcome.notes
    yield from _of_the_recording(outcome)
    yield from _of_the_machines(outcome)
    yield from _of_the_calls(outcome)
    yield from _of_the_values(outcome)


def _of_the_recording(outcome: Outcome) -> Iterator[str]:
    old = outcome.old
    if "shard_map" not in old.maps and old.jax and Version(old.jax) >= SHARD_MAP_FROM:
        yield (
            "This recording has no calls of shard_map outside jit, as its recorder did not watch "
            "them. Record again to compare those too."
        )
    if old.version == 1:
        yield (
            "This recording is of version 1. It has only a summary of each array above 2,048 "
            "elements, which can miss a difference, above all one that every device has alike. "
            "Record again to compare whole values."
        )


def _of_the_machines(outcome: Outcome) -> Iterator[str]:
    old, new = outcome.old, outcome.findings.new
    if old.devices and new.devices and old.devices != new.devices:
        yield f"The old run had {many(old.devices, 'device')}, and the new one {new.devices}."
    if old.platform and new.platform and old.platform != new.platform:
        first, second = old.platform.upper(), new.platform.upper()
        yield f"The old run was on a {first}, and the new one on a {second}."
    if types := {_PRODUCTS[each] for each in (old.platform, new.platform) if each in _PRODUCTS}:
        yield (
            f"The tolerance allows for float32 matrix products in {' and '.join(sorted(types))}, "
            "so smaller differences do not show in calls that have such products."
        )


def _of_the_calls(outcome: Outcome) -> Iterator[str]:
    findings = outcome.findings
    if sum(bool(pair.judgement.first) for pair in findings.pairs) >= MOST_DIFFERENCES:
        yield f"The new run is stopped once {MOST_DIFFERENCES} calls have differed."
    for side, run in (("old", outcome.old), ("new", findings.new)):
        if errors := run.thread_errors:
            last_lines = (error.strip().splitlines()[-1] for error in errors)
            yield f"In the {side} run, {many(len(errors), 'thread')} failed: {some(last_lines)}"
    if calls := findings.only_old:
        titles = some(f"{call.title} at {call.called_at}" for call in calls)
        yield f"Never compared: {many(len(calls), 'call')} of the old run, {titles}."
    if (calls := findings.only_new) and not findings.parting:
        titles = some(call.title for call in calls)
        yield f"Left out: {many(len(calls), 'call')} that only the new run made, {titles}."


def _of_the_values(outcome: Outcome) -> Iterator[str]:
    counts, budget = outcome.findings.counts, outcome.old.disk_budget
    if count := counts["left_out"]:
        yield f"Left out: {many(count, 'input')} that only one run passed."
    if (count := counts["summarised"]) and budget is not None:
        yield (
            f"The recording reached its budget of {budget:g} GB, so {many(count, 'value')} could "
            "be compared by a summary only. --disk-budget raises it."
        )
    if count := counts["unmeasured"]:
        yield (
            f"The noise of {many(count, 'result')} could not be measured in full, so a fixed "
            "tolerance was used."
        )
    if count := counts["cancelled"]:
        yield (
            f"Taken for zero: {many(count, 'input')} that differed, but only by what rounding "
            "leaves of a sum that cancels, and with no effect on the call's results."
        )
    if count := counts["magnified"]:
        yield (
            f"Rounding in a call's inputs moved {many(count, 'result')} by more than 1%. Those "
            "were compared on the old inputs, so a plain run may differ there."
        )
    if noisy := outcome.findings.noisy:
        yield (
            "Some results, or their updates, differ by more than a tenth. Rounding alone moves "
            f"them that far, so they show little: {some(noisy, 3)}."
        )


def of_files(workplace: Workplace, own: Path | None = None) -> Iterator[str]:
    """`own` is a file that verify itself has written."""
    if workplace.is_in_place:
        yield "The runs shared the working folder, so each may have read what another wrote."
    changed = [
        path for path in workplace.changed if not own or Path(path).resolve() != own.resolve()
    ]
    if changed:
        yield (
            "Each run had a copy of the working folder, but these files of the folder itself "
            f"changed meanwhile: {some(sorted(changed))}. A later run may have read them."
        )
    if restored := sorted(workplace.restored):
        yield f"Moved into a run's copy of the working folder, and put back: {some(restored)}."
    if discarded := sorted(workplace.discarded):
        yield (
            "Each run also had a copy of these paths outside the working folder, and what it wrote "
            f"there was discarded: {some(discarded)}."
        )
    if linked := sorted(workplace.linked):
        yield (
            f"Not copied, but linked into each run's folder: {some(linked)}. "
            "Only Python's own writes are kept from reaching them."
        )
    if left_out := sorted(workplace.left_out):
        yield f"Neither copied nor linked, so only --in-place has them: {some(left_out)}."


def some(names: Iterable[str], most: int = 5) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + f" and {len(distinct) - most} more" * (len(distinct) > most)


def many(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"
