"""Decides every release of an environment, and says why where it differs from the old one."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import datetime

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from . import exceptions, git_urls, markers
from .needs import PackageChange, Wanted, gather
from .past import Past, PastResolver, choose_old_python
from .present import Mover, PresentResolver
from .reading import Need, Repository
from .target import JaxChoice, Target, choose_target
from .uv import Files, Release, Uv

#: What each of our commands imports beside JAX, with the lowest release that will do.
OUR_NEEDS = {
    "jax-compat": {"packaging": "22.0", "psutil": "5.9.4"},
    "`jax-compat scan`": {"libcst": "1.4", "pathspec": "0.12.1"},
    "`jax-compat verify`": {
        "uv": "0.10",
        "pyyaml": "6.0.1",
        "filelock": "3.0",
        "platformdirs": "3.2",
        "tomli": "2.0",
    },
}
_FOR_NOTEBOOKS = {"a notebook": {"ipykernel": "6.29.5", "ipython": "8.26.0"}}


@dataclass(frozen=True)
class Options:
    jax: JaxChoice = field(default_factory=JaxChoice)
    python: str | None = None
    old_version: str | None = None
    date: datetime | None = None
    added: Sequence[Need] = ()
    without: Sequence[str] = ()
    kernel: bool = False
    platform: str | None = None


@dataclass(frozen=True)
class EnvironmentPlan:
    repository: Repository
    target: Target
    date: datetime
    #: The release of JAX that the code was written for.
    old_version: str
    #: How that is known, in words for the user.
    old_version_origin: str
    releases: tuple[Release, ...]
    #: The repository's own needs that stay at their old release.
    kept: tuple[Release, ...]
    changes: tuple[PackageChange, ...]
    notes: tuple[str, ...]
    #: The packages whose release the user chose, that could not stay old, and that are left out.
    chosen: frozenset[str]
    upgraded: frozenset[str]
    unwanted: frozenset[str]


def make_plan(uv: Uv, repository: Repository, options: Options) -> EnvironmentPlan:
    """Raises SetupError, which names the package, if there is no such environment."""
    target = choose_target(uv, options.jax, options.python, options.platform)
    date = options.date or repository.date
    repository = markers.settled(repository, date, target.python_version, target.platform)
    wanted = gather(repository, options.added, options.without)
    git_urls.pin_branches(wanted, date, uv.scratch, uv.say)
    chosen = {need.name for need in options.added if need.specifier}
    judge = _Judge(uv, target, exempt=chosen)
    old_python = choose_old_python(uv, wanted, date, repository.python)
    past = PastResolver(uv, wanted, date, old_python).resolve(judge.is_replaced)

    kept, movers = _sort_out(past, wanted, judge)
    has_notebook = options.kernel or (repository.script or "").endswith(".ipynb")
    ours = {**OUR_NEEDS, **(_FOR_NOTEBOOKS if has_notebook else {})}
    unmet = _add_own_needs(ours, past, movers, options.added, wanted.unwanted)
    fixed = [need for need in options.added if need.specifier and need.name in movers]
    present = PresentResolver(uv, target, fixed, wanted.unwanted)
    uv.say(f"finding today's releases of {len(movers)} packages")

    def leave_out(name: str, reason: str, cause: object) -> None:
        pin = SpecifierSet(f"=={past.releases[name].version}" if name in past.releases else "")
        wanted.leave_out(wanted.needs.get(name) or Need(name, "a dependency", pin), reason, cause)
        del movers[name]

    for name, failure in present.without_a_release(movers).items():
        if twin := exceptions.TWINS.get(name):  # as for tensorflow-cpu, which is not made for ARM
            mover = replace(movers.pop(name), name=twin)
            movers.setdefault(twin, mover)
            reason = "it has no wheel for this platform"
            wanted.change(wanted.needs.get(name) or Need(name, "a dependency"), twin, reason)
        else:
            python = _series(target.python_version)
            leave_out(name, f"no release of it installs on Python {python} here", failure)
    from_index = {name: release for name, release in kept.items() if not release.url}
    needed = exceptions.CENTRAL.union(*ours.values())
    while culprit := present.obstacle(movers, movers.keys() - needed):
        leave_out(culprit, f"no release of it goes with {target.jax} and the other packages", "")
    releases = {**kept, **present.resolve(movers, from_index)}
    releases.update({name: release for name, release in kept.items() if release.url})
    for twin, other in exceptions.TWINS.items():
        if other in releases:
            releases.pop(twin, None)

    changes = [*wanted.changes, *_changes(past, wanted, movers, releases, target)]
    changed = {change.name for change in changes}
    return EnvironmentPlan(
        repository,
        target,
        date,
        *_written_for(options.old_version, wanted.needs["jax"], past.releases["jax"]),
        tuple(releases[name] for name in sorted(releases)),
        tuple(releases[name] for name in sorted(wanted.needs.keys() & releases.keys() - changed)),
        tuple(sorted(changes, key=lambda change: change.name)),
        (*repository.notes, *_notes(kept, releases, movers), *unmet),
        frozenset(chosen),
        frozenset(name for name, mover in movers.items() if mover.needs_wheel),
        frozenset(wanted.unwanted),
    )


class _Judge:
    """Applies the rule to one old release."""

    def __init__(self, uv: Uv, target: Target, exempt: Set[str]) -> None:
        self._uv, self._target, self._exempt = uv, target, exempt
        self.movers: dict[str, Mover] = {}

    def is_replaced(self, release: Release, files: Files) -> bool:
        name, version = release.name, release.version
        floor = None if name in self._exempt else exceptions.FLOORS.get(name)
        if name == "jax" or name in exceptions.SUCCESSORS or exceptions.why_left_out(name):
            return True
        if floor and floor.applies(version, self._target.python_version):
            mover = Mover(name, floor.version, floor.reason)
        elif files.wheels and not files.is_pure:
            mover = Mover(name, version, "it has compiled code")
        elif not files.wheels and not self._uv.can_build(release):
            mover = Mover(name, version, "it has no wheel, and its source does not build")
        else:
            return False
        self.movers[name] = mover
        return True


def _sort_out(
    past: Past, wanted: Wanted, judge: _Judge
) -> tuple[dict[str, Release], dict[str, Mover]]:
    """The packages that keep their old release, and those that are upgraded."""
    kept, movers = {}, {}
    for name, release in past.releases.items():
        if name not in past.replaced:
            kept[name] = release
        elif name in judge.movers:
            movers[name] = replace(judge.movers[name], extras=release.extras)
        elif (successor := exceptions.SUCCESSORS.get(name)) and successor not in past.releases:
            floor = exceptions.FLOORS.get(successor)
            reason = f"it has taken the place of {name}"
            movers[successor] = Mover(successor, floor.version if floor else "1", reason)
    for twin, other in exceptions.TWINS.items():
        if twin in movers and other not in wanted.needs:
            movers.pop(other, None)
    undeclared = [
        Mover(name, floor, f"{user} imports it")
        for user, (name, floor) in exceptions.UNDECLARED.items()
        if user in movers
    ]
    movers.update({mover.name: mover for mover in undeclared if _is_lacking(past, mover)})
    return kept, movers


def _add_own_needs(
    ours: dict[str, dict[str, str]],
    past: Past,
    movers: dict[str, Mover],
    added: Sequence[Need],
    unwanted: Set[str],
) -> list[str]:
    """The repository's pins give way to them, and the user's options do not. Gives the notes."""
    chosen = {need.name for need in added if need.specifier or need.url}
    notes = []
    for user, floors in ours.items():
        for name, floor in floors.items():
            if not _is_lacking(past, mover := Mover(name, floor, f"{user} needs it")):
                continue
            if name in chosen | unwanted:
                notes.append(f"{user} needs {mover}, which the options leave out")
            else:
                movers[name] = mover
    return notes


def _is_lacking(past: Past, mover: Mover) -> bool:
    old = past.releases.get(mover.name)
    return not old or (not old.url and _is_below(old.version, mover.floor))


def _changes(
    past: Past,
    wanted: Wanted,
    movers: dict[str, Mover],
    releases: dict[str, Release],
    target: Target,
) -> list[PackageChange]:
    jax = wanted.needs["jax"]
    before = str(jax).removeprefix("jax") if jax.specifier else past.releases["jax"].version
    reason = "today's JAX runs the code; --jax picks the release and the accelerator"
    changes = [
        PackageChange("jax", before, target.jax.removeprefix("jax").removeprefix("=="), reason)
    ]
    for name, old in past.releases.items():
        new, need = releases.get(name), wanted.needs.get(name)
        if name not in movers or not new or new.url or Version(new.version) == Version(old.version):
            continue
        users = sorted(user for user in new.needed_by if user in movers or user.startswith("jax"))
        reason = movers[name].reason or f"too old for {' or '.join(users) or 'a newer package'}"
        is_pinned = need and need.specifier and new.version not in need.specifier
        before = str(need.specifier) if need and is_pinned else old.version
        changes.append(PackageChange(name, before, new.version, reason))
    return changes


def _written_for(given: str | None, need: Need, old: Release) -> tuple[str, str]:
    """`~=0.2.12` names the author's release, which is a better guess than the last that fits."""
    if given:
        return given, "as given"
    named = (
        s.version for s in need.specifier if s.operator in ("==", "~=") and "*" not in s.version
    )
    if version := next(named, None):
        return Version(version).base_version, f"from {need.source}"
    return Version(old.version).base_version, "guessed from the date"


def _notes(
    kept: dict[str, Release], releases: dict[str, Release], movers: dict[str, Mover]
) -> list[str]:
    return [
        f"{releases[name]} stays beside {releases[neighbour]}: {remedy}"
        for name, (neighbour, remedy) in exceptions.OVERRULED.items()
        if name in kept and neighbour in movers
    ]


def _is_below(version: str, floor: str) -> bool:
    return Version(version) < Version(floor)


def _series(version: Version) -> str:
    return f"{version.major}.{version.minor}"
