"""Which lines of the requirements hold. Their authors wrote them for the Python of their day."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from packaging.markers import Marker
from packaging.version import Version

from .errors import SetupError
from .exceptions import CENTRAL
from .machine import PLATFORMS
from .past import python_of
from .reading import Need, Repository
from .reading.merging import contradictions, merged


def settled(
    repository: Repository, date: datetime, python: Version, platform: str | None = None
) -> Repository:
    """With one need for each package, no markers, and a note on what they rule out."""
    lines = repository.needs
    likely = int(repository.python.split(".")[1]) if repository.python else python_of(date)

    def on(minor: int) -> Callable[[Need], bool]:
        return lambda need: _holds(need, Version(f"3.{minor}.99"), platform)

    # `poetry export` gives every line the project's range, which may not have the likely Python.
    nearest = sorted(range(6, max(python.minor, likely) + 1), key=lambda m: abs(m - likely))
    minor = max(nearest, key=lambda m: len({n.name for n in filter(on(m), lines)} & CENTRAL))
    needs = list(filter(on(minor), lines))
    names = {need.name for need in needs}
    # Such as `setuptools; python_version >= "3.12"`.
    needs += [need for need in lines if need.name not in names and _holds(need, python, platform)]
    names = {need.name for need in needs}
    constraints = list(filter(on(minor), repository.constraints))
    needs, constraints = ([replace(n, marker=None) for n in each] for each in (needs, constraints))
    chosen = merged(needs + [need for need in constraints if need.name in names])

    notes = list(contradictions(needs))
    unpinned = {need.name for need in chosen if not (need.pin or need.url)}
    lost = [need for need in lines if need.name not in names]
    lost += [n for n in (*lines, *repository.constraints) if n.pin and n.name in unpinned]
    if lost:
        listed = ", ".join(f"{need} ({need.source})" for need in lost)
        notes.append(f"not for Python 3.{minor} or this platform, by their markers: {listed}")
    return replace(
        repository,
        needs=chosen,
        constraints=merged(need for need in constraints if need.name not in names),
        notes=tuple(dict.fromkeys([*repository.notes, *notes])),
    )


def _holds(need: Need, python: Version, platform: str | None) -> bool:
    environment = {
        "python_version": f"{python.major}.{python.minor}",
        "python_full_version": str(python),
        "extra": "",
        **(PLATFORMS[platform].markers if platform else {}),
    }
    try:
        return not need.marker or Marker(need.marker).evaluate(environment)
    except (ValueError, KeyError) as error:
        problem = f"the marker of `{need}; {need.marker}` cannot be evaluated: {error}"
        raise SetupError(f"{need.source}: {problem}") from None
