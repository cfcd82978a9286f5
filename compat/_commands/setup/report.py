"""What `setup` prints."""

import shlex
import textwrap
from pathlib import Path

from . import making
from .plan import EnvironmentPlan
from .reading import OUR_REQUIREMENTS, Repository


def describe(plan: EnvironmentPlan) -> str:
    target = plan.target
    lines = [
        f"Written for JAX {plan.old_version} (--as). Unpinned packages are resolved as of "
        f"{plan.date:%F}.",
        f"The environment gets {target.jax} on Python {target.python_version}.",
        "\nChanged:",
    ]
    changes = [(f"{c.name} {c.before} -> {c.after}", c.reason) for c in plan.changes]
    width = min(50, max(len(change) for change, _ in changes))
    lines += [f"  {change:{width}}  {reason}" for change, reason in changes]
    if plan.kept:
        kept = "  ".join(str(release).replace(" @ ", "@") for release in plan.kept)
        wrapper = textwrap.TextWrapper(100, "  ", "  ", break_on_hyphens=False)
        lines += ["\nKept:", *wrapper.wrap(kept)]
    if plan.notes:
        lines += ["\nNotes:", *(f"  {note}" for note in plan.notes)]
    return "\n".join(lines)


def next_step(repository: Repository, as_given: Path) -> str:
    enter = "" if repository.folder == Path.cwd() else f"cd {shlex.quote(str(as_given))} && "
    program = making.program_in(Path(making.ENVIRONMENT), "jax-compat")
    return (
        f"Made {making.ENVIRONMENT}, and {OUR_REQUIREMENTS} to reproduce it. Next:\n\n"
        f"  {enter}{program} run {shlex.quote(repository.script or 'SCRIPT')}"
    )
