"""From what a repository says to what can be asked of an index. Uses no network."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from . import exceptions
from .errors import SetupError
from .reading import Need, Repository
from .reading.imports import cap_for


@dataclass(frozen=True)
class PackageChange:
    """A requirement that the environment does not meet as it was written."""

    name: str
    before: str
    after: str
    reason: str

    @property
    def is_upgrade(self) -> bool:
        try:
            return Version(self.before) < Version(self.after)
        except InvalidVersion:
            return False

    def __str__(self) -> str:
        return f"{self.name} {self.before} -> {self.after}"


@dataclass
class Wanted:
    needs: dict[str, Need] = field(default_factory=dict)
    constraints: list[Need] = field(default_factory=list)
    changes: list[PackageChange] = field(default_factory=list)
    #: The names that must not be installed, whoever asks for them.
    unwanted: set[str] = field(default_factory=set)

    def change(self, need: Need, after: str, reason: str) -> None:
        before = need.url or str(need.specifier) or "any"
        self.changes.append(PackageChange(need.name, before, after, reason))

    def leave_out(self, need: Need, reason: str, cause: object = "") -> None:
        """Go on without a package that cannot be installed, unless the program depends on it."""
        if need.name in exceptions.CENTRAL or need.source == "--with":
            raise SetupError(
                f"cannot install {need}, from {need.source}: {reason}\n{cause}".strip()
            )
        self.change(need, "left out", reason)
        self.needs.pop(need.name, None)
        self.unwanted.add(need.name)


def gather(
    repository: Repository,
    added: Iterable[Need] = (),
    without: Iterable[str] = (),
) -> Wanted:
    """Its markers are `settled` by now. What is `added` takes the place of its own lines."""
    wanted = Wanted(unwanted={*map(canonicalize_name, without), *repository.own_names})
    # A package's own line comes before one that only stands for it.
    for need in sorted(repository.needs, key=lambda need: need.name in exceptions.SUCCESSORS):
        _add(wanted, need)
    for twin, other in exceptions.TWINS.items():
        if twin in wanted.needs and other in wanted.needs:
            wanted.change(wanted.needs.pop(other), "left out", f"{twin} holds the same modules")
    for name in ("jax", *exceptions.TAKEN_FOR_GRANTED):
        if name not in wanted.unwanted:
            wanted.needs.setdefault(name, Need(name, "every old environment", inferred=True))
    for used, files in repository.imports.items():
        if cap := cap_for(used):
            _cap(wanted, Requirement(cap), f"{files[0]} uses {used.path}")
    wanted.needs.update({need.name: need for need in added})
    wanted.constraints = [
        _without_local_version(replace(need, extras=frozenset()))
        for need in repository.constraints
        if not need.url and need.name not in wanted.needs
    ]
    return wanted


def _cap(wanted: Wanted, cap: Requirement, reason: str) -> None:
    """Unless the repository asks for a later release. Then the file is out of date."""
    if not (need := wanted.needs.get(cap.name)) or need.url or cap.name in wanted.unwanted:
        return
    floors = [s.version.rstrip(".*") for s in need.specifier if s.operator[0] in "=>~"]
    is_new = not need.pin and not set(cap.specifier) <= set(need.specifier)
    if is_new and all(floor in cap.specifier for floor in floors):
        wanted.change(need, str(cap.specifier), reason)
        wanted.needs[need.name] = replace(need, specifier=need.specifier & cap.specifier)


def _add(wanted: Wanted, need: Need) -> None:
    if need.name in wanted.unwanted:
        return wanted.change(need, "left out", "--without")
    if reason := exceptions.why_left_out(need.name):
        return wanted.change(need, "left out", reason)
    if need.url:
        need = _from_index_if_better(wanted, need)
    if successor := exceptions.SUCCESSORS.get(need.name):
        wanted.change(need, successor, "that distribution has taken its place")
        need = replace(need, name=successor, specifier=SpecifierSet(), url=None)
    wanted.needs.setdefault(need.name, _without_local_version(need))


def _from_index_if_better(wanted: Wanted, need: Need) -> Need:
    url = need.url or ""
    name = exceptions.PUBLISHED_AS.get(need.name, need.name)
    if re.match(r"file:.*(_\d{13}/work|/croot/|conda-bld|feedstock_root)", url):
        reason = "conda built it in that folder"
    elif version := re.search(r"-(\d[\w.]*)[^/-]*-cp\d+-[^/]*\.whl", url):
        wanted.change(need, version[1], "that wheel is for one Python only")
        return replace(need, url=None, specifier=SpecifierSet(f"=={version[1]}"))
    elif name == "jax":
        return replace(need, url=None)
    elif need.name in exceptions.PUBLISHED_AS and _is_moving_branch(url):
        reason = "the URL names no commit, and its branch has moved on"
    else:
        return need
    wanted.change(need, f"{name} of that date", reason)
    return replace(need, name=name, url=None)


def _is_moving_branch(url: str) -> bool:
    """Of the project itself. A fork's branch may hold changes that no release has."""
    owners = "google|google-research|deepmind|google-deepmind|huggingface|eleutherai|"
    owners += "patrick-kidger|arogozhnikov|jax-ml"
    pattern = rf"git\+\w+://(git@)?github\.com/({owners})/[\w.-]+/?(@(main|master))?(#.*)?"
    return bool(re.fullmatch(pattern, url, re.IGNORECASE))


def _without_local_version(need: Need) -> Need:
    """`+cu111` or `+cpu` names a build on some other index."""
    return replace(need, specifier=SpecifierSet(re.sub(r"\+[\w.]+", "", str(need.specifier))))
