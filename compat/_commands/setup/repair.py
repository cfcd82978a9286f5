"""Imports what the repository imports, and changes releases until that works."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name
from packaging.version import Version

from . import exceptions, undeclared
from .alternatives import Alternatives, Releases
from .checking import Checker, Failure
from .errors import SetupError
from .left_out import Exemption, write_placeholders
from .needs import PackageChange
from .plan import EnvironmentPlan
from .reading import Import
from .reading.imports import DISTRIBUTIONS, cap_for, provides
from .target import OLDEST_JAX
from .uv import Uv, UvError

#: The sets of releases that are tried for one import, and in all.
_TRIES_EACH, _TRIES = 10, 40
_NEVER_UPGRADED = {"jax", "jaxlib", "numpy"}
#: The last JAX before the largest removals, and the oldest that we run on.
_OTHER_JAXES = ("0.6.2", OLDEST_JAX)
_JAX = Import("jax", None)


@dataclass
class Outcome:
    releases: Releases
    #: All that was tried.
    imports: list[Import]
    changes: list[PackageChange] = field(default_factory=list)
    #: The package of each module that is left out.
    left_out: dict[str, str] = field(default_factory=dict)
    #: The files, of the repository or of a package, that may import what is left out.
    exemptions: list[Exemption] = field(default_factory=list)
    #: The imports that still fail, those of the packages that are left out too.
    failures: list[Failure] = field(default_factory=list)
    #: For a failure, the JAX with which its import has worked.
    other_jax: dict[Import, str] = field(default_factory=dict)
    #: The repository's console scripts that the environment has.
    launchers: list[str] = field(default_factory=list)


class Repairer:
    def __init__(self, uv: Uv, plan: EnvironmentPlan, checker: Checker) -> None:
        self._uv, self._plan, self._checker = uv, plan, checker
        self._alternatives = Alternatives(uv, plan)
        self._installed = {release.name: release for release in plan.releases}
        self._tries = self._limit = 0
        by_package = sorted(plan.repository.imports, key=lambda each: (each.top != "jax", each.top))
        imports = list(dict.fromkeys([_JAX, *by_package]))
        self._outcome = Outcome(self._installed, imports)

    def run(self) -> Outcome:
        outcome, seen = self._outcome, set()
        outcome.failures = list(self._checker.failures(outcome.imports))
        while failure := next((f for f in outcome.failures if _cause(f) not in seen), None):
            seen.add(_cause(failure))
            self._limit = min(self._tries + _TRIES_EACH, _TRIES)
            self._repair(failure, outcome.releases, [])
        self._install(outcome.releases)
        if outcome.failures and outcome.failures[0].of == _JAX:
            problem = outcome.failures[0].message
            raise SetupError(f"jax does not import, so nothing was changed:\n{problem}")
        for failure in list(outcome.failures):
            if failure in outcome.failures:
                self._do_without_what_is_missing(failure)
        self._try_other_jaxes()
        self._leave_out_side_packages()
        outcome.changes = _one_for_each_package(outcome.changes)
        return outcome

    def _repair(self, failure: Failure, releases: Releases, path: list[PackageChange]) -> bool:
        """One fault may hide another, so a change that gets further is followed up."""
        self._install(releases)
        outcome = self._outcome
        known = {each.of for each in outcome.failures}
        for name, candidate in self._candidates(failure, releases):
            if self._tries >= self._limit:
                break
            self._tries += 1
            self._uv.say(f"`{failure.of}` fails; trying {candidate[name]}")
            try:
                self._install(candidate)
            except UvError:
                continue
            changes = [*path, *_differences(releases, candidate, name, failure)]
            # Alone is quicker, but proves less: some packages load more after another one.
            for imports in ([failure.of], outcome.imports):
                remaining = list(self._checker.failures(imports))
                if first := next((each for each in remaining if each.of == failure.of), None):
                    break
            if not first:
                new = [each for each in remaining if each.of not in known]
                if any(self._is_caused_by(changes, each) for each in new):
                    continue
                outcome.releases, outcome.failures = candidate, remaining
                outcome.changes += changes
                return True
            is_elsewhere = first.missing or name not in releases or first.running[:1] != (name,)
            if _without_numbers(first) != _without_numbers(failure) and is_elsewhere:
                return self._repair(first, candidate, changes)
        return False

    def _is_caused_by(self, changes: list[PackageChange], failure: Failure) -> bool:
        """If not, the repair has only exposed it: some packages load more beside a working one."""
        involved = {*failure.running, self._checker.owner_of(failure.of.module)}
        return any(change.name in involved for change in changes)

    def _candidates(self, failure: Failure, releases: Releases) -> Iterator[tuple[str, Releases]]:
        """Each with the package that it is about."""
        if cap_for(failure.of):
            return  # the plan has heeded that already, or the file is out of date
        alternatives, fixed = self._alternatives, _NEVER_UPGRADED | self._plan.chosen
        owner = self._checker.owner_of(failure.of.module)
        suspects = [
            name
            for name in (failure.running or [owner])
            if name in releases and name not in fixed and not releases[name].url
        ]
        if "version" in (message := failure.message.lower()):  # it says whose is the wrong one
            suspects.sort(key=lambda name: name not in message.split())
            for name in set(suspects[:1]).intersection(message.split()):
                yield from ((name, found) for found in alternatives.named(name, message, releases))
        if failure.missing and (new := self._provider(failure.missing, releases)):
            user = releases.get(failure.running[0]) if failure.running else None
            yield from ((new, found) for found in alternatives.added(new, user, releases))
        for name in filter(None, map(exceptions.SYSTEM_LIBRARIES.get, failure.running[:1])):
            if name not in releases.keys() | self._plan.unwanted:
                yield from ((name, found) for found in alternatives.added(name, None, releases))
        search = alternatives.newer if failure.running else alternatives.around
        for name in suspects[:2]:
            yield from ((name, found) for found in search(name, releases))
        compiled = [name for name in failure.running if name in self._plan.upgraded - {"numpy"}]
        if compiled and not failure.missing and "numpy" not in self._plan.chosen:
            allowed = self._checker.bounds_on("numpy", self._plan.upgraded | {"jax", "jaxlib"})
            for found in alternatives.older_numpy(compiled[0], allowed, releases):
                yield "numpy", found

    def _provider(self, module: str, releases: Releases) -> str | None:
        """One that is well known, or that the repository, a package or conda-forge names."""
        repository, top = self._plan.repository, module.partition(".")[0]
        names = [*DISTRIBUTIONS.get(module, DISTRIBUTIONS.get(top, []))[:1]]
        names += sorted(name for name in repository.declared if provides(name, top))
        names += self._checker.declared_by_packages() & {canonicalize_name(top)}
        if (
            not names
            and module == top
            and (name := undeclared.package_for(self._uv, repository, top))
        ):
            names.append(name)
        if any(name in releases for name in [*names, *DISTRIBUTIONS.get(top, [])]):
            return None
        unwanted = self._plan.unwanted
        return next(
            (n for n in names if n not in unwanted and not exceptions.why_left_out(n)), None
        )

    def _do_without_what_is_missing(self, failure: Failure) -> None:
        """A package may import what cannot be had, and use it only in a few functions."""
        outcome, last = self._outcome, failure
        new: list[Exemption] = []
        while last.file and last.missing and "." not in last.missing and len(new) < _TRIES_EACH:
            if (exemption := Exemption(last.missing, last.missing, last.file)) in new:
                break
            new.append(exemption)
            self._uv.say(f"`{failure.of}` fails; trying it without {last.missing}")
            write_placeholders(self._checker.site, [*outcome.exemptions, *new])
            if not (failures := list(self._checker.failures([failure.of]))):
                outcome.exemptions += new
                outcome.failures = list(self._checker.failures([f.of for f in outcome.failures]))
                for each in new:
                    reason = f"{each.file} can import it, but any use of it raises"
                    outcome.changes.append(PackageChange(each.module, "none", "left out", reason))
                return
            last = failures[0]
        write_placeholders(self._checker.site, outcome.exemptions)

    def _leave_out_side_packages(self) -> None:
        """Those of which no import works."""
        outcome, failing = self._outcome, {each.of: each for each in self._outcome.failures}
        absent = [change.name for change in self._plan.changes if change.after == "left out"]
        for top in dict.fromkeys(each.top for each in failing):
            failures = [failing.get(each) for each in outcome.imports if each.top == top]
            if not (all(failures) and (first := failures[0])):
                continue
            if first.missing == top:
                if name := next((name for name in absent if provides(name, top)), None):
                    outcome.left_out[top] = name
            elif first.running and (name := self._useless_owner(first.of.module)):
                reason = f"no release that was tried imports: {first.message}"
                before = outcome.releases[name].version or "its URL"
                outcome.changes.append(PackageChange(name, before, "left out", reason))
                outcome.left_out[top] = name
        for top, name in outcome.left_out.items():
            users = self._plan.repository.users_of(top)
            outcome.exemptions += [Exemption(top, name, file) for file in users]
        gone = outcome.left_out.values()
        outcome.releases = {name: r for name, r in outcome.releases.items() if name not in gone}
        self._install(outcome.releases)

    def _useless_owner(self, module: str) -> str | None:
        """The module's package, if that is a side package and none of its modules works."""
        name = self._checker.owner_of(module)
        if name not in self._outcome.releases or name in exceptions.CENTRAL | self._plan.chosen:
            return None
        failing = {each.of for each in self._outcome.failures}
        working = {each.top for each in self._outcome.imports if each not in failing}
        return None if name in map(self._checker.owner_of, working) else name

    def _try_other_jaxes(self) -> None:
        outcome, now = self._outcome, Version(self._plan.target.jax_version)
        for version in _OTHER_JAXES:
            waiting = [
                each.of
                for each in outcome.failures
                if "'jax" in each.message and each.of not in outcome.other_jax
            ]
            if not waiting or Version(version) >= now:
                continue
            self._uv.say(f"trying JAX {version}")
            if releases := self._alternatives.with_("jax", f"=={version}", outcome.releases):
                self._install(releases)
                failing = {each.of for each in self._checker.failures(waiting)}
                outcome.other_jax |= {each: version for each in waiting if each not in failing}
        self._install(outcome.releases)

    def _install(self, releases: Releases) -> None:
        present = set(map(str, self._installed.values()))
        if new := [release for release in releases.values() if str(release) not in present]:
            self._uv.install(new)
        if gone := self._installed.keys() - releases.keys():
            self._uv.run("pip", "uninstall", *gone)
        self._installed = releases


def _cause(failure: Failure) -> tuple[object, ...]:
    return failure.message, failure.running[:1]


def _without_numbers(failure: Failure) -> str:
    return re.sub(r"\d+", "", failure.message)


def _one_for_each_package(changes: list[PackageChange]) -> list[PackageChange]:
    first = {change.name: change for change in reversed(changes)}
    return list({c.name: replace(c, before=first[c.name].before) for c in changes}.values())


def _differences(
    old: Releases, new: Releases, subject: str, failure: Failure
) -> Iterator[PackageChange]:
    for name, release in new.items():
        if str(release) != str(old.get(name)):
            why = f"`{failure.of}` gave {failure.message}"
            before = old[name].version if name in old else "none"
            reason = why if name == subject else f"{new[subject]} needs it"
            yield PackageChange(name, before, release.version, reason)
