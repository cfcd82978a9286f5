"""Holds a program on today's JAX against the recording of another run."""

from dataclasses import replace

import numpy as np
from packaging.version import Version

from ..._runtime.program import UserProgram
from .causes import causes_of, functions_to_note
from .coverage import of_files
from .findings import Difference, Findings
from .processes import Watching, run_in_lockstep, say
from .recording import Recording, Run
from .verdict import Outcome, Verdict
from .working_copy import Workplace


def verify(
    program: UserProgram, old: Recording, how: Watching, workplace: Workplace, *, may_repeat: bool
) -> Outcome:
    if not (old.jax and old.calls):
        nothing = Findings(Run(end="stopped", error=""))
        return Outcome(old, how.version, nothing, notes=list(of_files(workplace)))
    versions = how.version and (Version(old.jax), Version(how.version))
    if versions:
        say(f"running the program under the runner, as {how.version}")
        how = replace(how, noted=functions_to_note(*versions))
    findings = run_in_lockstep(program, how, old, workplace)
    findings.new.error = workplace.as_original(findings.new.error)
    outcome = Outcome(old, how.version, findings, how.tolerances)
    # The other processes of a job might not run again.
    may_repeat &= findings.new.processes == 1
    if may_repeat and outcome.verdict in (Verdict.DIFFERENT, Verdict.OTHER_CALLS):
        say("the runs differ; running the program once more, to see whether it is repeatable")
        is_in_order = all(call.order == "main" and not call.by_library for call in old.calls)
        count = findings.first.old.number if findings.first and is_in_order else None
        again = run_in_lockstep(program, how, old.first(count), workplace)
        if not _finds_the_same(findings, again):
            outcome.again = again
    if versions and findings.first and not outcome.again:
        outcome.causes = causes_of(findings.first, *versions)
    outcome.notes += of_files(workplace)
    return outcome


def _finds_the_same(first: Findings, second: Findings) -> bool:
    if not first.first:
        titles = ([c and c.title for c in each.parting or ()] for each in (first, second))
        return next(titles) == next(titles)
    # Any call will do, since it is chance which call of a thread meets which old one.
    ours = first.first.judgement.first
    theirs = filter(None, (pair.judgement.first for pair in second.pairs))
    return any(ours and _is_alike(ours, each) for each in theirs)


def _is_alike(first: Difference, second: Difference) -> bool:
    """An accelerator need not round alike twice."""
    if (first.path, len(first.elements)) != (second.path, len(second.elements)):
        return False
    scale = np.abs(np.nan_to_num(first.elements, posinf=0, neginf=0)).max(initial=0)
    close = min(1e-2, (first.gap.relative or 1) / 10)
    return np.allclose(first.elements, second.elements, close, close * scale, equal_nan=True)
