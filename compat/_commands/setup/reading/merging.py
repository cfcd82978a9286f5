"""Several lines for one package become one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from .declarations import Need


def merged(needs: Iterable[Need]) -> tuple[Need, ...]:
    """One for each package and marker. Bounds add up, and of two pins or URLs the first holds."""
    result: dict[tuple[str, str | None], Need] = {}
    for need in needs:
        first = result.setdefault((need.name, need.marker), need)
        if first.url or first.pin:
            chosen = first
        elif need.url or need.pin:
            chosen = need
        else:
            chosen = replace(first, specifier=first.specifier & need.specifier)
        result[need.name, need.marker] = replace(
            chosen, extras=first.extras | need.extras, inferred=first.inferred and need.inferred
        )
    return tuple(result.values())


def contradictions(needs: Sequence[Need]) -> Iterator[str]:
    for chosen in merged(needs):
        for need in needs:
            is_same = (need.name, need.marker) == (chosen.name, chosen.marker)
            if is_same and chosen.pin and not need.specifier.contains(chosen.pin, prereleases=True):
                yield f"{need.source} asks for {need}, but {chosen} of {chosen.source} is used"


def optional_pins(
    needs: Sequence[Need], constraints: Sequence[Need], optional: Sequence[Need]
) -> tuple[list[Need], list[str]]:
    """The pins that a Dockerfile or the like has for what is otherwise open, and notes on others.

    A file in a subfolder may be about another program.
    """
    pins, notes = [], []
    for name in dict.fromkeys(need.name for need in needs):
        lines = [need for need in (*needs, *constraints) if need.name == name]
        offers = [need for need in optional if need.name == name and need.pin]
        if not offers or any(need.pin or need.url for need in lines):
            continue
        fitting = [
            offer
            for offer in offers
            if "/" not in offer.source
            and all(need.specifier.contains(offer.pin or "", prereleases=True) for need in lines)
        ]
        pins += [replace(offer, inferred=True) for offer in fitting]
        if not fitting:
            notes.append(f"{offers[0].source} has {offers[0]}, which is not used")
    return pins, notes
