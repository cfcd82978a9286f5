"""The releases that a repository's requirements gave on the day of its last commit."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from .needs import Wanted
from .reading import Need
from .uv import Files, Release, TransientError, Uv, UvError, build_tools, until

#: What nearly all authors had, and what has the most wheels.
_PLATFORM = "--python-platform=x86_64-manylinux_2_31"
#: Tells whether a release will be replaced, so that what it needed is of no interest.
Replaced = Callable[[Release, Files], bool]


@dataclass(frozen=True)
class Past:
    releases: dict[str, Release]
    replaced: frozenset[str]


def python_of(date: datetime) -> int:
    """The minor version that had been out for a year, and so had wheels of everything."""
    # Python 3.8 came out in October 2019, and another has followed each October.
    year_of_last_release = date.year if date.month > 10 else date.year - 1
    newest = 8 + (year_of_last_release - 2019)
    return max(8, newest - 1)


def choose_old_python(uv: Uv, wanted: Wanted, date: datetime, declared: str | None) -> str:
    """The series nearest to the repository's for which its pinned releases have most wheels."""
    likely = max(7, int(declared.split(".")[1])) if declared else python_of(date)
    bounded = [
        _as_asked(need)
        for need in wanted.needs.values()
        if any(specifier.operator not in (">", ">=", "!=") for specifier in need.specifier)
    ]
    lacking = {}
    for minor in sorted(range(7, max(likely, python_of(date)) + 2), key=lambda m: abs(m - likely)):
        with contextlib.suppress(UvError):
            found = uv.files(bounded, [f"--python-version=3.{minor}", _PLATFORM])
            lacking[minor] = sum(not files.wheels for files in found.values())
            if not lacking[minor]:
                break
    return f"3.{min(lacking, key=lacking.__getitem__, default=likely)}"


class PastResolver:
    def __init__(self, uv: Uv, wanted: Wanted, date: datetime, python: str) -> None:
        self._uv, self._wanted = uv, wanted
        self._platform = [f"--python-version={python}", _PLATFORM]
        self._then = [*self._platform, *until(date), *build_tools()]
        self._ever = [_PLATFORM, *build_tools()]
        # The index has lost the old jaxlib, and the old jax has no wheels.
        self._leaves = {"jax"}
        self._excluded = {"jaxlib", *wanted.unwanted}

    def resolve(self, is_replaced: Replaced) -> Past:
        """Each round leaves out the dependencies of what the last one showed to be replaced."""
        needs, found = self._available_needs()
        releases = {name: Release(name, files.version) for name, files in found.items()}
        judged: dict[str, bool] = {}
        extras: dict[str, frozenset[str]] = {need.name: need.extras for need in needs}
        is_first_round = True
        while True:
            fresh = [r for r in releases.values() if not r.url and str(r) not in judged]
            for name, files in self._files_of(fresh).items():
                judged[str(releases[name])] = is_replaced(releases[name], files)
            replaced = {name for name, release in releases.items() if judged.get(str(release))}
            if not is_first_round and replaced <= self._leaves:
                break
            self._leaves |= replaced
            self._uv.say(f"resolving {len(needs)} requirements as they were")
            releases, is_first_round = self._resolve(needs), False
            for name, release in releases.items():
                extras[name] = extras.get(name, frozenset()) | release.extras
        releases = {name: replace(r, extras=extras[name]) for name, r in releases.items()}
        return Past(releases, frozenset(replaced))

    def _available_needs(self) -> tuple[list[Need], dict[str, Files]]:
        """The needs as far as the index can meet them, and the release that each picks alone."""
        for need in [need for need in self._wanted.needs.values() if need.url]:
            self._check_url(need)
        needs = [_as_asked(need) for need in self._wanted.needs.values()]
        try:
            return needs, self._uv.files((need for need in needs if not need.url), self._then)
        except UvError:
            pass
        available, found = [need for need in needs if need.url], {}
        for count, need in enumerate(needs, start=1):
            self._uv.say(f"looking up {need.name} ({count} of {len(needs)})")
            if not need.url and (met := self._meet(need)):
                available.append(met[0])
                found[need.name] = met[1]
        return available, found

    def _check_url(self, need: Need) -> None:
        try:
            self._uv.resolve([need], [*self._ever, "--no-deps"])
        except UvError as error:
            self._give_up(need, error)
        except TransientError as error:
            advice = (
                f"If that address is gone, say `--with {need.name}` or `--without {need.name}`."
            )
            raise TransientError(f"{error}\n{advice}") from None

    def _give_up(self, need: Need, error: UvError) -> None:
        self._wanted.leave_out(need, f"it does not install: {error.summary}", error)
        self._excluded.add(need.name)

    def _meet(self, need: Need) -> tuple[Need, Files] | None:
        for options in (self._then, self._platform, self._ever):
            try:
                return need, self._uv.files([need], options)[need.name]
            except UvError as error:
                failure = error
        if need.specifier and need.name != "jax" and not need.inferred:
            # A release may have been deleted, or been published somewhere else.
            later = replace(need, specifier=SpecifierSet(f">={need.pin}" if need.pin else ""))
            options = [*self._ever, "--resolution=lowest"] if need.pin else self._then
            if files := self._try_files(later, options):
                self._wanted.change(need, files.version, "the index has no such release")
                return replace(need, specifier=SpecifierSet(f"=={files.version}")), files
        elif need.specifier:
            return self._meet(replace(need, specifier=SpecifierSet()))
        self._give_up(need, failure)
        return None

    def _try_files(self, need: Need, options: list[str]) -> Files | None:
        try:
            return self._uv.files([need], options)[need.name]
        except UvError:
            return None

    def _files_of(self, releases: list[Release]) -> dict[str, Files]:
        try:
            return self._uv.files(releases, self._platform)
        except UvError:
            if len(releases) == 1:
                return self._uv.files(releases, self._ever)
        return {name: files for r in releases for name, files in self._files_of([r]).items()}

    def _resolve(self, needs: list[Need]) -> dict[str, Release]:
        """Old pip installed requirements that contradict each other, so many lists hold some."""
        needs = [need for need in needs if need.name in self._wanted.needs]
        pins = [need for need in needs if need.pin]
        for lists in ({"constraints": self._wanted.constraints}, {"overrides": pins}):
            try:
                return self._attempt(needs, self._then, **lists)
            except UvError:
                continue
        alone = {}
        for count, need in enumerate(needs, start=1):
            self._uv.say(f"resolving {need.name} by itself ({count} of {len(needs)})")
            alone[need.name] = self._resolve_alone(need)
        needs = [need for need in needs if alone[need.name]]
        merged: dict[str, Release] = {}
        for release in sorted((r for one in alone.values() for r in one.values()), key=_age):
            users = merged[release.name].needed_by if release.name in merged else frozenset()
            merged[release.name] = replace(release, needed_by=release.needed_by | users)
        for need in needs:
            if not (
                need.url or merged[need.name].url or merged[need.name].version in need.specifier
            ):
                merged[need.name] = alone[need.name][need.name]
        return merged

    def _resolve_alone(self, need: Need) -> dict[str, Release]:
        # A pin may be younger than the commit, where it comes from `--with` or a wrong clock.
        for options in (self._then, *self._when_published(need), self._ever):
            try:
                return self._attempt([need], options)
            except UvError as error:
                failure = error
        self._give_up(need, failure)
        return {}

    def _when_published(self, need: Need) -> Iterable[list[str]]:
        files = not need.url and self._try_files(need, [*self._ever, "--resolution=lowest"])
        if files and files.uploaded:
            end_of_day = files.uploaded.replace(hour=23, minute=59, second=59)
            yield [f"--python-version=3.{python_of(end_of_day)}", *self._ever, *until(end_of_day)]

    def _attempt(
        self, needs: list[Need], options: list[str], **lists: Iterable[object]
    ) -> dict[str, Release]:
        excluded = self._excluded - {need.name for need in needs}
        while True:
            try:
                return self._uv.resolve(
                    needs, options, leaves=self._leaves, excludes=excluded, **lists
                )
            except UvError as error:
                if not error.unbuildable or error.unbuildable in self._leaves:
                    raise
                self._leaves.add(error.unbuildable)


def _as_asked(need: Need) -> Need:
    """The extras of an old JAX only named its accelerator's libraries."""
    return replace(need, extras=frozenset()) if need.name == "jax" else need


def _age(release: Release) -> tuple[bool, Version]:
    return bool(release.url), Version(release.version or "0")
