"""Why a test method fails or is left out.

Methods are named `Class.method`, after the class that defines them; patterns are fnmatch's.
"""

import enum
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from importlib.metadata import version

from packaging.specifiers import SpecifierSet


class Kind(enum.Enum):
    DELIBERATE = "a deliberate difference"
    INTERNAL = "JAX's internals or its compiler's old text"
    GAP = "a gap in compat"


@dataclass(frozen=True, kw_only=True)
class Reason:
    text: str
    methods: str
    #: The installed releases of JAX that it holds for, such as ">=0.7".
    jax: str = ""
    #: The one release whose test file it holds for, such as "0.5.3". Empty for any.
    release: str = ""

    def covers(self, method, release):
        if self.release not in ("", release):
            return False
        is_named = any(fnmatchcase(method, pattern) for pattern in self.methods.split())
        return is_named and SpecifierSet(self.jax).contains(version("jax"), prereleases=True)


@dataclass(frozen=True, kw_only=True)
class Failure(Reason):
    kind: Kind
    #: A regex for the traceback, so that the method cannot fail in another way unnoticed.
    shows: str

    def explains(self, traceback):
        return re.search(self.shows, traceback) is not None


deliberate = partial(Failure, kind=Kind.DELIBERATE)
internal = partial(Failure, kind=Kind.INTERNAL)
gap = partial(Failure, kind=Kind.GAP)
