"""What `setup` prints."""

import platform
import re
import shlex
import textwrap
from collections.abc import Mapping, Sequence, Set
from pathlib import Path

from . import making
from .checking import Failure
from .errors import some
from .needs import PackageChange
from .plan import EnvironmentPlan
from .reading import OUR_REQUIREMENTS, Import, Repository
from .repair import Outcome


def describe(plan: EnvironmentPlan) -> str:
    target = plan.target
    where = target.platform or f"{platform.system()} {platform.machine()}"
    lines = [
        f"Written for JAX {plan.old_version} (--as, {plan.old_version_origin}).",
        f"Unpinned packages are resolved as of {plan.date:%F}.",
        f"The environment gets {target.jax} on Python {target.python_version}.",
        f"It is for {target.accelerator or 'the CPU'} on {where}: {target.reason}.",
        "\nChanged:",
    ]
    lines += _table(plan.changes)
    if plan.kept:
        kept = "  ".join(str(release).replace(" @ ", "@") for release in plan.kept)
        wrapper = textwrap.TextWrapper(100, "  ", "  ", break_on_hyphens=False)
        lines += ["\nKept:", *wrapper.wrap(kept)]
    if plan.notes:
        lines += ["\nNotes:", *(f"  {note}" for note in plan.notes)]
    return "\n".join(lines)


def _table(changes: Sequence[PackageChange]) -> list[str]:
    width = min(50, max(len(str(change)) for change in changes))
    return [f"  {change!s:{width}}  {change.reason}" for change in changes]


def after_check(repository: Repository, outcome: Outcome) -> str:
    lines = ["\nRepaired:", *_table(outcome.changes)] if outcome.changes else []
    if outcome.left_out:
        lines.append("\nLeft out. These files can import the module, but any use of it raises:")
    for top in outcome.left_out:
        lines.append(f"  {top}, in {some(repository.users_of(top))}")
        lines += [_other_jax(v) for each, v in outcome.other_jax.items() if each.top == top][:1]
    causes: dict[str, list[Failure]] = {}
    for failure in outcome.failures:
        if failure.of.top not in outcome.left_out:
            causes.setdefault(failure.message, []).append(failure)
    if causes:
        lines.append("\nWill not import:")
    for message, failures in causes.items():
        first = failures[0]
        files = sorted({file for each in failures for file in repository.imports[each.of]})
        lines.append(f"  {some([each.of.path for each in failures])}, in {some(files)}")
        if first.missing == first.of.top and first.of.top in repository.unknown_imports:
            message = "no requirement names a package for it; `--with PACKAGE` adds one"
        lines.append(f"    {message}")
        if version := outcome.other_jax.get(first.of):
            lines.append(_other_jax(version))
    total = len(outcome.imports)
    lines.append(
        f"\nChecked: {total - len(outcome.failures)} of {total} imports work under the runner.\n"
        "Imports in `try` were not tried, and those in functions or under `if` only in part."
    )
    return "\n".join(lines)


def _other_jax(version: str) -> str:
    return f"    It imports on JAX {version}, which `--jax {version}` installs."


def after_dry_run(plan: EnvironmentPlan, built: Set[str]) -> str:
    # uv does not say when it runs a build script only to learn what a package needs.
    sources = [r for r in plan.releases if r.url and not r.url.partition("#")[0].endswith(".whl")]
    built = {*built, *(release.name for release in sources)}
    local = [r.name for r in sources if re.fullmatch(r"file:.*(?<!\.zip)(?<!\.gz)", r.url or "")]
    text = f"\nThis would install {len(plan.releases)} packages. "
    if local:
        text += f"A build may have written to the folder of {some(local)}."
    else:
        text += "Nothing was written to the folder."
    text += "\nNo import was tried, so the real run may change more."
    if unknown := plan.repository.unknown_imports:
        text += f"\nNo requirement is known to provide {', '.join(unknown)}."
    if built:
        text += f"\nTo plan it, uv ran the build scripts of {', '.join(sorted(built))}."
    return text


def before_older_jax(plan: EnvironmentPlan, version: str) -> str:
    now = plan.target.jax_version
    return (
        f"\nThe program cannot start on JAX {now}, so setup starts again with JAX {version}.\n"
        f"`--jax {now}` prevents that.\n"
    )


def next_step(
    repository: Repository,
    as_given: Path,
    kernel: str | None,
    obstacles: Mapping[Import, str | None],
    outcome: Outcome,
) -> str:
    state = "Once the imports above work" if obstacles else "Next"
    places = {each.top: place for each, place in reversed([*obstacles.items()]) if place}
    enter = "" if repository.folder == Path.cwd() else f"cd {shlex.quote(str(as_given))} && "
    program = making.program_in(Path(making.ENVIRONMENT), "jax-compat")
    text = "".join(f"\n{at} uses {top} as it loads, and will raise." for top, at in places.items())
    failing = [each.of for each in outcome.failures if each.of.top not in outcome.left_out]
    if not obstacles and (files := {f for each in failing for f in repository.imports[each]}):
        working = repository.script or "the code outside the tests"
        text += f"\nThe imports of {working} work, but not those of {some(sorted(files))}."
    text += (
        f"\nMade {making.ENVIRONMENT}, and {OUR_REQUIREMENTS} to reproduce it. {state}:\n\n"
        f"  {enter}{program} run {shlex.quote(repository.script or 'SCRIPT')}"
    )
    if outcome.launchers:
        commands = some([str(program.with_name(name)) for name in outcome.launchers])
        text += f"\n\nThe repository's own commands start under the runner too: {commands}."
    if taken := sorted(repository.console_scripts.keys() - {*outcome.launchers}):
        text += f"\n\nNot written, since {program.parent} has that name already: {some(taken)}."
    if kernel:
        text += f"\n\nIn Jupyter, choose the kernel {kernel!r}."
    elif (repository.script or "").endswith(".ipynb"):
        text += "\n\nTo work in Jupyter, repeat this command with `--kernel --replace`."
    return text
