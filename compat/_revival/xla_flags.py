"""Makes an old `XLA_FLAGS` into one that today's XLA takes. Imports no JAX."""

import os
import re
import sys
from pathlib import Path

from packaging.version import Version

from .._moves.xla_flags import REMOVED_FLAGS

#: As XLA reads it: a value may be quoted, and the first word that is no flag ends the list.
_FLAG = re.compile(r"""\s*(-[^\s=]*(?:=(?:'[^']*'|"(?:\\.|[^"\\])*"|\S*))?)""")
_announced: set[str] = set()


def flags_in_force() -> list[str]:
    """The flags that XLA would read from the variable, or from the file that it names."""
    text = os.environ.get("XLA_FLAGS", "")
    if os.path.isfile(text):
        text = Path(text).read_text()
    flags, position = [], 0
    while flag := _FLAG.match(text, position):
        flags.append(flag[1])
        position = flag.end()
    return flags


def name_of(flag: str) -> str:
    return flag.partition("=")[0].lstrip("-")


def drop_removed_flags(jaxlib: Version) -> None:
    """XLA once ignored what it did not understand. Now it aborts."""
    flags, text = flags_in_force(), os.environ.get("XLA_FLAGS", "").strip()
    gone = {
        name
        for release, names in REMOVED_FLAGS.items()
        if jaxlib > Version(release)
        for name in names.split()
    }
    dropped = [flag for flag in flags if name_of(flag) in gone]
    if text and not flags and not os.path.isfile(text):
        dropped = [text]  # it would be taken for the name of a file
    if not dropped:
        return
    os.environ["XLA_FLAGS"] = " ".join(flag for flag in flags if flag not in dropped)
    if news := [flag for flag in dropped if flag not in _announced]:
        _announced.update(news)
        print(
            f"jax-compat: left out of XLA_FLAGS, as jaxlib {jaxlib} would abort: {' '.join(news)}",
            file=sys.stderr,
        )
