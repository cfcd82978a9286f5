"""The file that `port` writes, and what it prints."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..._engine.maps.codegen.source import identifier, with_imports
from .ownership import first_line
from .places import Place


def names_for(places: Sequence[Place]) -> list[str | None]:
    """None where there is no port."""
    names: list[str | None] = []
    for place in places:
        port = None if place.problem else place.port
        names.append(identifier(port.name, filter(None, names)) if port else None)
    return names


def write_module(file: Path, places: Sequence[Place]) -> None:
    pairs = zip(places, names_for(places))
    definitions = [place.port.definition(name) for place, name in pairs if place.port and name]
    docstring = (
        '"""Each function takes the body of an old map, and returns that map in plain JAX."""'
    )
    text = f"{docstring}\n\n" + with_imports("\n\n".join(definitions))
    file.write_text(f"{first_line(text)}\n{text}", encoding="utf-8")


def report(file: Path, places: Sequence[Place]) -> Iterator[str]:
    names = names_for(places)
    for place, name in zip(places, names):
        yield f"{place.site}: {place.title}"
        if not (name and place.port):
            yield f"  not ported: {place.problem}"
            continue
        mesh = ", mesh" * ("mesh" in place.port.parameters)
        yield f"  write: {file.stem}.{name}({place.body}{mesh})"
        within = f" within {place.checked_within}" if place.checked_within else ""
        yield f"  checked{within}: the same results{_times(place)}"
    count = len(list(filter(None, names)))
    yield f"Ported {count} of {len(places)}" + (f", to {file}." if count else ".")


def _times(place: Place) -> str:
    if not place.seconds:
        return ""
    shim, port = place.seconds
    return f", in {port * 1e3:.3g} ms against jax-compat's {shim * 1e3:.3g} ms ({port / shim:.2f}x)"
