"""What `observing.py` has logged of the run under the runner."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..._engine.maps.codegen.ports import Port


@dataclass(frozen=True)
class PatchUse:
    patch: str
    file: Path
    line: int
    #: The first and last line, and the first and last column. Python 3.10 does not tell.
    span: tuple[int, int, int, int] | None
    #: The top-level package of the code in that file.
    package: str


@dataclass(eq=False)
class MapUse:
    """A line that makes a map, with one definition."""

    title: str
    file: Path
    line: int
    port: Port | None
    problem: str | None
    #: One for each structure, shape and enclosing transform that it was called with.
    signatures: set[int] = field(default_factory=set)
    #: The kind and place of each watched function whose calls it ran in, which may be its own.
    within: set[tuple[str, str]] = field(default_factory=set)
    #: What the module of `--output` calls its port.
    name: str | None = None

    @property
    def kind(self) -> str:
        return self.title.partition("(")[0]


@dataclass
class Facts:
    maps: list[MapUse]
    patches: list[PatchUse]
    #: The files that ran, other than those of this Python, and the folders of `sys.path`.
    loaded: list[Path]
    path: list[Path]

    @classmethod
    def of(cls, entries: list[dict[str, Any]]) -> "Facts":
        maps: dict[Any, MapUse] = {}
        patches, loaded, path = list[PatchUse](), list[Path](), list[Path]()
        for entry in entries:
            if "map" in entry:
                port = Port(**entry["port"]) if "port" in entry else None
                key = entry["map"], Path(entry["file"]), entry["line"], port, entry.get("problem")
                use = maps.setdefault(key, MapUse(*key))
                use.signatures.add(entry["signature"])
                use.within |= {tuple(entry["within"])} if entry["within"] else set()
            elif "patch" in entry:
                span = tuple(entry["span"]) if entry["span"] else None
                patches.append(
                    PatchUse(
                        entry["patch"], Path(entry["file"]), entry["line"], span, entry["package"]
                    )
                )
            loaded += [Path(entry["loaded"])] if "loaded" in entry else []
            path += map(Path, entry.get("path", ()))
        distinct = lambda items: list(dict.fromkeys(items))
        return cls([*maps.values()], distinct(patches), distinct(loaded), distinct(path))
