"""The nearest releases that work beside today's JAX, for the packages that cannot stay."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timezone

from packaging.version import Version

from . import exceptions
from .errors import SetupError
from .reading import Need
from .target import Target
from .uv import Release, Uv, UvError, until

#: By this day the compiled packages had releases for NumPy 2. Their earlier releases crash beside
#: it, and most do not say so.
_BUILT_FOR_NUMPY_2 = datetime(2024, 7, 1, tzinfo=timezone.utc)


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
    def __init__(self, uv: Uv, target: Target, fixed: list[Need], unwanted: Iterable[str]) -> None:
        """`fixed` are met as they stand."""
        self._uv, self._target = uv, target
        self._fixed = [target.jax, *map(str, fixed)]
        self._unwanted = set(unwanted)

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

    def resolve(self, movers: dict[str, Mover], kept: dict[str, Release]) -> dict[str, Release]:
        """Adds to `movers` what they need of `kept`, which moves only as far as they demand."""
        checked: set[str] = set()
        while True:
            releases = self._resolve(movers, [])
            shared = [kept[name] for name in releases if name in kept and name not in movers]
            for old in shared:
                movers[old.name] = Mover(old.name, old.version, "", needs_wheel=False)
            users = releases["numpy"].needed_by if "numpy" in releases else frozenset()
            unchecked = [movers[name] for name in users & movers.keys() - checked]
            checked |= users & movers.keys()
            if not self._lift_for_numpy_2(unchecked, releases) and not shared:
                return self._among_contemporaries(movers, releases)

    def _lift_for_numpy_2(self, users: list[Mover], releases: dict[str, Release]) -> bool:
        if not users or Version(releases["numpy"].version).major < 2:
            return False
        users = [m for m in users if m.needs_wheel and m.name not in exceptions.FLOORS]
        lifted = False
        for name, files in self._uv.files(releases[mover.name] for mover in users).items():
            if not files.is_pure and files.uploaded and files.uploaded < _BUILT_FOR_NUMPY_2:
                options = ["--only-binary=:all:", *until(_BUILT_FOR_NUMPY_2)]
                floor = self._uv.files([name], options)[name].version
                if Version(floor) > Version(files.version):
                    movers = {mover.name: mover for mover in users}
                    movers[name].floor, lifted = floor, True
        return lifted

    def _among_contemporaries(
        self, movers: dict[str, Mover], releases: dict[str, Release]
    ) -> dict[str, Release]:
        """What is new to the environment should be no younger than the packages that need it."""
        of_jax = _needed_by("jax", releases)
        chosen = self._uv.files(releases[name] for name in movers if name not in of_jax)
        if not (dates := [files.uploaded for files in chosen.values() if files.uploaded]):
            return releases
        exempt = [f"--exclude-newer-package={name}=false" for name in of_jax]
        pins = [releases[name] for name in movers]
        try:
            last = max(dates).replace(hour=23, minute=59, second=59)
            return self._resolve(movers, [*until(last), *exempt], constraints=pins)
        except SetupError:
            return releases

    def _resolve(
        self, movers: dict[str, Mover], options: list[str], **lists: Iterable[object]
    ) -> dict[str, Release]:
        wheels = [f"--only-binary={name}" for name, mover in movers.items() if mover.needs_wheel]
        # uv settles the first ones first, so the small shared packages give way to the big ones.
        requirements = [*self._fixed, *sorted(movers.values(), key=lambda mover: not mover.reason)]
        try:
            return self._uv.resolve(
                requirements,
                ["--resolution=lowest-direct", *wheels, *options],
                excludes=self._unwanted,
                **lists,
            )
        except UvError as error:
            raise SetupError(
                f"the compiled packages do not go together with {self._target.jax}:\n{error}\n"
                "`--without` leaves a package out, and `--jax` picks another JAX."
            ) from None


def _needed_by(name: str, releases: dict[str, Release]) -> set[str]:
    """The package, and all that it needs directly or through others."""
    found = {name}
    while more := {r.name for r in releases.values() if r.needed_by & found} - found:
        found |= more
    return found
