"""Holds a program under the runner against the recording of an old run."""

from pathlib import Path

from packaging.version import Version

from ..._runtime.program import UserProgram
from ..._settings import SHARD_MAP_FROM
from .causes import causes_of, functions_to_note
from .closeness import Tolerances
from .comparison import Comparison, compare
from .processes import record_new, say
from .recording import Recording
from .verdict import Outcome, Verdict


def verify(
    program: UserProgram,
    old: Recording,
    version: str,
    tolerances: Tolerances,
    scratch: Path,
    *,
    may_repeat: bool,
) -> Outcome:
    if not old.jax:  # it has made no call
        new = Recording(end="stopped", error="")
        return Outcome(old, new, version, compare(old, new, tolerances))
    versions = Version(old.jax), Version(version)
    say(f"running the program under the runner, as {version}")
    noted = functions_to_note(*versions)
    new = record_new(program, version, scratch / "new", _limit(old), noted, old.maps)
    outcome = Outcome(old, new, version, compare(old, new, tolerances))
    if "shard_map" not in old.maps and versions[0] >= SHARD_MAP_FROM:
        outcome.notes.append(
            "This recording has no calls of shard_map outside jit, as its recorder did not watch "
            "them. Record again to compare those too."
        )
    if may_repeat and outcome.verdict in (Verdict.DIFFERENT, Verdict.OTHER_CALLS):
        say("the runs differ; running the program once more, to see whether it is repeatable")
        count = _calls_until_difference(outcome.comparison) or len(new.calls) + 1
        again = record_new(program, version, scratch / "again", count, [], old.maps)
        with_itself = compare(new, again, tolerances)
        if with_itself.jump or with_itself.pairing.parting:
            outcome.with_itself = with_itself
    if outcome.comparison.jump and not outcome.with_itself:
        outcome.causes = causes_of(outcome.comparison.jump, *versions)
    return outcome


def _limit(old: Recording) -> int:
    """Where the old run has finished, it only ends a new one that has gone astray."""
    return 2 * len(old.calls) + 100 if old.end == "finished" else len(old.calls)


def _calls_until_difference(comparison: Comparison) -> int | None:
    if comparison.jump:
        return comparison.jump.new.number
    parting = comparison.pairing.parting
    return parting[1].number if parting and parting[1] else None
