"""The other releases to try when an import fails."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta, timezone
from itertools import zip_longest

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from . import exceptions
from .plan import EnvironmentPlan
from .uv import Release, Uv, UvError, until

Releases = dict[str, Release]
#: How far from the present release each further try lies. Near ones keep the old behaviour.
_STEPS = [timedelta(days) for days in (180, 365, 730, 1460)]
_WHEELS = "--only-binary=:all:"


class Alternatives:
    def __init__(self, uv: Uv, plan: EnvironmentPlan) -> None:
        self._uv, self._plan = uv, plan

    def newer(self, name: str, releases: Releases) -> Iterator[Releases]:
        """The next release that accepts its compiled neighbours, and then in ever longer steps."""
        version = releases[name].version
        days = [self._day_of(releases[name]) + step for step in _STEPS]
        for day in [None, *days, datetime.now(timezone.utc)]:
            bound = day and self._as_of(f"{name}>{version}", day)
            if (bound or not day) and (
                found := self.with_(name, f">={bound}" if bound else f">{version}", releases)
            ):
                version = found[name].version
                yield found

    def named(self, name: str, message: str, releases: Releases) -> Iterator[Releases]:
        """The later releases whose numbers stand in an error."""
        for version in sorted(set(map(Version, re.findall(r"\b\d+(?:\.\d+)+", message)))):
            is_later = version > Version(releases[name].version)
            if is_later and (found := self.with_(name, f"=={version}", releases)):
                yield found

    def older(self, name: str, releases: Releases) -> Iterator[Releases]:
        version, day = releases[name].version, self._day_of(releases[name])
        for step in [timedelta(0), *_STEPS[:3]]:
            if bound := self._as_of(f"{name}<{version}", day - step):
                version = bound
                if found := self.with_(name, f"=={version}", releases):
                    yield found

    def older_numpy(
        self, user: str, allowed: SpecifierSet, releases: Releases
    ) -> Iterator[Releases]:
        """The NumPy of a package's day, for one that has no release for a later NumPy yet."""
        version = self._as_of(f"numpy{allowed}", self._day_of(releases[user]))
        if version and Version(version) < Version(releases["numpy"].version):
            yield {**releases, "numpy": Release("numpy", version)}

    def around(self, name: str, releases: Releases) -> Iterator[Releases]:
        """For a name that this release lacks. Only releases that the repository allows."""
        allowed = SpecifierSet()
        for need in self._plan.repository.needs:
            if need.name == name and releases[name].version in need.specifier:
                allowed &= need.specifier
        if not any(each.operator == "==" and "*" not in each.version for each in allowed):
            for pair in zip_longest(self.older(name, releases), self.newer(name, releases)):
                yield from (found for found in pair if found and found[name].version in allowed)

    def added(self, name: str, user: Release | None, releases: Releases) -> Iterator[Releases]:
        """A release as old as the code that imports it."""
        day = max(self._plan.date, self._day_of(user) if user else self._plan.date)
        floor = exceptions.FLOORS.get(name)
        bounds = [self._as_of(name, day) or self._as_of(name, datetime.now(timezone.utc))]
        bounds += [floor.version] if floor else []
        if all(bounds) and (
            found := self.with_(name, ",".join(f">={b}" for b in bounds), releases)
        ):
            yield found

    def with_(self, name: str, specifier: str, releases: Releases) -> Releases | None:
        """The lowest such release, with what it needs. The others are upgraded only for that."""
        others = [r for r in releases.values() if r.name != name and not r.url]
        ours = {"jax", "jaxlib"} if name != "jax" else set()
        ignored = {*ours, *self._plan.unwanted, *(r.name for r in releases.values() if r.url)}
        ignored |= {twin for pair in exceptions.TWINS.items() if releases.keys() & pair
                    for twin in pair if twin not in releases}  # fmt: skip
        if name == "jax":
            others = [r for r in others if r.name != "jaxlib"]
        for firm in (self._plan.chosen | self._plan.upgraded, self._plan.chosen | {"numpy"}):
            bounds = [f"{r.name}{'==' if r.name in firm else '>='}{r.version}" for r in others]
            with contextlib.suppress(UvError):
                resolve = functools.partial(
                    self._uv.resolve,
                    [name + specifier, *bounds],
                    leaves=[*map(str, others)],  # their bounds are known not to be met
                    excludes=ignored,
                )
                options = ["--resolution=lowest-direct", f"--only-binary={name}"]
                found = resolve(options)
                if name != "jax" and found.keys() - releases.keys() - {name}:
                    again = functools.partial(resolve, options)
                    found = self._no_younger(again, found, found[name], releases)
                return {**releases, **found}
        return None

    def _no_younger(
        self, resolve: Callable[..., Releases], found: Releases, user: Release, present: Releases
    ) -> Releases:
        """What a release brings along is as old as that release, since later ones have changed.

        One at a time, as a compiled one may have no wheel of that day for this Python.
        """
        day = max(self._plan.date, self._day_of(user) + timedelta(1))
        caps, seen = [str(user)], {user.name, *present}
        while waiting := sorted(found.keys() - seen):
            seen.add(name := min(waiting, key=lambda name: name not in exceptions.CENTRAL))
            if version := self._as_of(name, day):
                with contextlib.suppress(UvError):
                    found = resolve(constraints=[*caps, f"{name}<={version}"])
                    caps.append(f"{name}<={version}")
        return found

    def _as_of(self, requirement: str, day: datetime) -> str | None:
        try:
            (files,) = self._uv.files([requirement], [_WHEELS, *until(day)]).values()
        except UvError:
            return None
        return files.version

    def _day_of(self, release: Release) -> datetime:
        with contextlib.suppress(UvError):
            if not release.url:
                return self._uv.files([release])[release.name].uploaded or self._plan.date
        return self._plan.date
