"""The installed libraries that relied on the runner, and what upgrading them will meet."""

import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib import metadata

from packaging.utils import canonicalize_name
from packaging.version import Version

from ..._catalog.upgrades import LIBRARY_CHANGES, lowest_release
from ..._runtime.registry import BEHAVIOURS
from ..._settings import VERSION_VARIABLE
from . import replacements
from .facts import PatchUse
from .leftovers import Item, item_at
from .sources import Source


@dataclass
class Library:
    name: str
    version: str | None
    #: If not, it has only met a behaviour that has changed.
    needs_runner: bool
    patches: list[str]
    #: The lowest release that needs no runner on the installed JAX. None if that is not known.
    lowest: str | None = None
    #: The program's lines that may meet a change between the two releases.
    changes: list[Item] = field(default_factory=list)


def libraries_of(
    uses: Iterable[PatchUse], sources: list[Source], is_written: bool, failure: str | None
) -> list[Library]:
    """`uses` are those outside the program's own files. `failure` is as in `Result`."""
    patches = defaultdict[str, set[str]](set)
    for use in uses:
        if use.patch not in (*replacements.STREAMS, *replacements.OF_MAPS, replacements.OF_MESHES):
            patches[use.package].add(use.patch)
    distributions = metadata.packages_distributions() if patches else {}
    found = []
    for package, used in sorted(patches.items()):
        name = canonicalize_name(distributions.get(package, [package])[0])
        version = metadata.version(name) if package in distributions else None
        lowest = lowest_release(name, Version(metadata.version("jax")))
        # A library may only have asked whether a name exists, so a use alone proves no need.
        if failure is not None and version and lowest and Version(version) < lowest:
            changes = [*_changes(name, Version(version), lowest, sources, is_written)]
            found.append(Library(name, version, True, sorted(used), str(lowest), changes))
        elif failure is not None and used - BEHAVIOURS.keys() and _fails(package, failure):
            found.append(Library(name, version, True, sorted(used)))
        elif used & BEHAVIOURS.keys():
            found.append(Library(name, version, False, sorted(used & BEHAVIOURS.keys())))
    return found


def _fails(package: str, traceback: str) -> bool:
    """Whether the program has failed in it, or it cannot be imported without the runner."""
    if f"-packages{os.sep}{package}{os.sep}" in traceback:
        return True
    variables = {name: value for name, value in os.environ.items() if name != VERSION_VARIABLE}
    command = [sys.executable, "-c", "import sys; __import__(sys.argv[1])", package]
    return subprocess.run(command, env=variables, capture_output=True).returncode != 0


def _changes(
    name: str, installed: Version, lowest: Version, sources: list[Source], is_written: bool
) -> Iterator[Item]:
    own = (change for change in LIBRARY_CHANGES if change.distribution == name)
    changes = [change for change in own if installed < Version(change.release) <= lowest]
    for source in sources:
        for index, block in enumerate(source.old_blocks):
            for number, line in enumerate(block.python.split("\n"), 1):
                for change in changes:
                    if re.search(change.sign, line.partition("#")[0]):
                        yield item_at(source, index, number, change.advice, is_written, False)
