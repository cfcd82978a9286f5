"""What the scanned tree defines itself, such as its own copy of an old library."""

import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from . import catalog


class OwnModules:
    def __init__(self, files: Iterable[Path] = ()) -> None:
        folders = {parent for file in files for parent in file.absolute().parents}
        #: For each library, the packages of that name which are not inside another package.
        self._copies = {
            library: [
                folder / library
                for folder in folders
                if _is_package(folder / library) and not _is_package(folder)
            ]
            for library in catalog.LIBRARIES
        }
        self.define = functools.cache(self._define)

    def _define(self, path: str) -> bool:
        """Whether this is such a module, or a name in one."""
        if self._sources(path):
            return True
        owner, _, name = path.rpartition(".")
        sources = self._sources(owner)
        if sources and catalog.is_gone(owner):
            return True
        # A folder may be called `jax` and be no copy of JAX, so the name has to be there.
        word = re.compile(rf"\b{re.escape(name)}\b".encode())
        return any(os.access(file, os.R_OK) and word.search(file.read_bytes()) for file in sources)

    def _sources(self, module: str) -> list[Path]:
        library, *rest = module.split(".")
        places = [copy.joinpath(*rest) for copy in self._copies.get(library, ())]
        files = [file for place in places for file in (place / "__init__.py", Path(f"{place}.py"))]
        return list(filter(os.path.isfile, files))


def _is_package(folder: Path) -> bool:
    return os.path.isfile(folder / "__init__.py")
