"""The nearest releases that work beside today's JAX, for the packages that cannot stay."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime, timezone

from packaging.version import Version

from . import exceptions
from .reading import Need
from .target import Target
from .uv import Release, Uv, UvError, until

#: By this day the compiled packages had releases for NumPy 2. Their earlier releases crash beside
#: it, and most do not say so.
_BUILT_FOR_NUMPY_2 = datetime(2024, 7, 1, tzinfo=timezone.utc)
#: These are there for our commands, so they say nothing of the age of the rest.
_TOOLS = {"uv", "libcst", "pathspec"}


@dataclass
class Mover:
    """A package that gets the lowest release, from `floor` on, that goes with all the others."""

    name: str
    floor: str
    reason: str
    extras: frozenset[str] = field(default_factory=frozenset)
    needs_wheel: bool = True

    def __str__(self) -> str:
        extras = f"[{','.join(sorted(self.extras))}]" if self.extras else ""
        return f"{self.name}{extras}>={self.floor}"


class PresentResolver:
    def __init__(self, uv: Uv, target: Target, fixed: list[Need], unwanted: Set[str]) -> None:
        """`fixed` are met as they stand."""
        self._uv, self._target = uv, target
        self._fixed = [target.jax, *map(str, fixed)]
        self._unwanted = unwanted
        self._answers: dict[object, dict[str, Release]] = {}

    def without_a_release(self, movers: dict[str, Mover]) -> dict[str, UvError]:
        """Where there is no wheel for this Python, the newest source has to do."""
        try:
            self._uv.files(movers.values(), ["--only-binary=:all:"])
            return {}
        except UvError as error:
            if len(movers) > 1:
                parts = (self.without_a_release({name: mover}) for name, mover in movers.items())
                return {name: why for part in parts for name, why in part.items()}
            failure = error
        (mover,) = movers.values()
        try:
            newest = self._uv.files([mover])[mover.name].version
        except UvError:
            return {mover.name: failure}
        if not self._uv.can_build(f"{mover.name}=={newest}"):
            return {mover.name: failure}
        mover.floor, mover.needs_wheel = newest, False
        return {}

    def obstacle(self, movers: dict[str, Mover], optional: Set[str]) -> str | None:
        """If they contradict each other, the one of `optional` to leave out."""
        if not (conflict := self._conflict(movers)):
            return None
        words = set(re.findall(r"[\w-]+", conflict))
        suspects = sorted(optional & words)
        for name in suspects:
            if not self._conflict({other: movers[other] for other in movers.keys() - {name}}):
                return name
        return next((name for name in suspects if self._conflict({name: movers[name]})), None)

    def _conflict(self, movers: dict[str, Mover]) -> str | None:
        try:
            self._resolve(movers, [])
        except UvError as error:
            return str(error)
        return None

    def resolve(self, movers: dict[str, Mover], kept: dict[str, Release]) -> dict[str, Release]:
        """Adds to `movers` what they need of `kept`, upgraded only as far as they demand."""
        releases = self._resolve(movers, [])
        _start_from(releases, movers)
        while self._lift_for_numpy_2(movers, releases):
            releases = self._resolve(movers, [])
        # What is new to the environment should be no younger than the packages that need it.
        pins = [releases[name] for name in movers]
        try:
            return self._share(movers, kept, self._era(movers, releases), pins)
        except UvError:
            return self._share(movers, kept, [])

    def _share(
        self,
        movers: dict[str, Mover],
        kept: dict[str, Release],
        options: list[str],
        pins: Sequence[Release] = (),
    ) -> dict[str, Release]:
        """Resolve again and again, until no further package of `kept` turns out to be needed."""
        shared: dict[str, Mover] = {}
        while True:
            moving = {**movers, **shared}
            releases = self._resolve(moving, options, pins)
            _start_from(releases, shared)
            newly_needed = [name for name in releases if name in kept and name not in moving]
            if not newly_needed:
                movers.update(shared)
                return releases
            for name in sorted(newly_needed):
                shared[name] = Mover(name, kept[name].version, "", needs_wheel=False)

    def _lift_for_numpy_2(self, movers: dict[str, Mover], releases: dict[str, Release]) -> bool:
        numpy = releases.get("numpy")
        if not numpy or Version(numpy.version).major < 2:
            return False
        users = numpy.needed_by & movers.keys() - exceptions.FLOORS.keys()
        lifted = False
        early = [
            name
            for name, files in self._uv.files(releases[name] for name in users).items()
            if files.wheels and not files.is_pure
            if files.uploaded and files.uploaded < _BUILT_FOR_NUMPY_2
        ]
        options = ["--only-binary=:all:", *until(_BUILT_FOR_NUMPY_2)]
        for name, files in self._uv.files(early, options).items():
            if Version(files.version) > Version(releases[name].version):
                movers[name].floor, lifted = files.version, True
        return lifted

    def _era(self, movers: dict[str, Mover], releases: dict[str, Release]) -> list[str]:
        """The options that hide what is younger than all movers, apart from JAX's own needs."""
        of_jax = _needed_by("jax", releases) | _TOOLS
        chosen = self._uv.files(releases[name] for name in movers if name not in of_jax)
        if not (dates := [files.uploaded for files in chosen.values() if files.uploaded]):
            return []
        exempt = [f"--exclude-newer-package={name}=false" for name in of_jax]
        return [*until(max(dates).replace(hour=23, minute=59, second=59)), *exempt]

    def _resolve(
        self, movers: dict[str, Mover], options: list[str], pins: Sequence[Release] = ()
    ) -> dict[str, Release]:
        self._uv.say(f"resolving {len(movers)} packages for today, round {len(self._answers) + 1}")
        wheels = [f"--only-binary={name}" for name, mover in movers.items() if mover.needs_wheel]
        requirements = [*self._fixed, *movers.values()]
        options = ["--resolution=lowest-direct", *wheels, *options]
        question = tuple(map(str, [*requirements, *options, *pins, *self._unwanted]))
        try:
            if question not in self._answers:
                self._answers[question] = self._uv.resolve(
                    requirements, options, excludes=self._unwanted, constraints=pins
                )
            return self._answers[question]
        except UvError as error:
            raise UvError(
                f"the compiled packages are not compatible with {self._target.jax}:\n{error}"
            ) from None


def _start_from(releases: dict[str, Release], movers: dict[str, Mover]) -> None:
    """Otherwise each resolution would again try all the releases that are too old."""
    for name, mover in movers.items():
        if name in releases and releases[name].version:
            mover.floor = releases[name].version


def _needed_by(name: str, releases: dict[str, Release]) -> set[str]:
    """The package, and all that it needs directly or through others."""
    found = {name}
    while more := {r.name for r in releases.values() if r.needed_by & found} - found:
        found |= more
    return found
