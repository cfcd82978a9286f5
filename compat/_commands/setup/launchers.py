"""The repository's console scripts, which pip would only write after running its build."""

from collections.abc import Mapping
from pathlib import Path

#: The shell starts this same file under the runner, and to Python that line is a string.
_LAUNCHER = """\
#!/bin/sh
'''exec' "$(dirname -- "$(realpath -- "$0")")/jax-compat" run -- "$0" "$@"
' '''
# Written by `jax-compat setup`.
import pkgutil
import sys

if __name__ == "__main__":
    sys.exit(pkgutil.resolve_name({function!r})())
"""


def write_launchers(folder: Path, functions: Mapping[str, str]) -> list[str]:
    """Gives the names that were free. A program that is there already stays."""
    written = []
    for name, function in functions.items():
        try:
            with (folder / name).open("x", encoding="utf-8", newline="\n") as file:
                file.write(_LAUNCHER.format(function=function))
        except FileExistsError:
            continue
        (folder / name).chmod(0o755)
        written.append(name)
    return written
