"""The `pip install` and `git clone` commands of shell scripts, Dockerfiles and the like."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from ...scan_and_fix.magics import shell_commands
from .declarations import Declarations, Role, read_text
from .pip_files import INDEX_OPTIONS, logical_lines
from .sources import cells_of

_PIP_VALUES = INDEX_OPTIONS | {
    *("-r", "--requirement", "-c", "--constraint", "-t", "--target", "--prefix", "--timeout"),
    *("--upgrade-strategy", "--trusted-host", "--no-binary", "--only-binary", "--use-feature"),
    *("--use-deprecated", "--progress-bar", "--cache-dir", "--root-user-action"),
}
_GIT_VALUES = {"-b", "--branch", "--depth", "-j", "--jobs"}
_COMMAND = re.compile(
    r"\b(pip[\d.]*(?: +-\S+)* +install|git +clone|git +checkout|cd|WORKDIR) +([^\n]*)"
)


def read_script(file: Path, role: Role, found: Declarations) -> None:
    """Words that only the shell could expand are passed over."""
    if file.suffix == ".ipynb":
        text = "\n".join(shell_commands(cell.text) for cell in cells_of(file))
    elif file.suffix.lower() in (".md", ".rst"):  # a command in running text ends at its backtick
        text = read_text(file).replace("`", "\n")
    else:
        text = read_text(file)
    clones: dict[str, str] = {}  # the URL for pip, by the folder of the clone
    here = "."
    for command, words in _commands(text):
        if command == "install":
            for word in _operands(words, _PIP_VALUES):
                folder = _join(here, word.partition("[")[0])
                if folder in clones and _is_path(word, words):
                    found.add(clones[folder], file, Role.OPTIONAL)
                elif re.match(r"[A-Za-z]", word) and not _is_path(word, words):
                    found.add(word, file, role)
        elif command == "clone" and (operands := _operands(words, _GIT_VALUES)):
            url = re.sub(r"^git@([\w.-]+):", r"ssh://git@\1/", operands[0].rstrip("/"))
            name = posixpath.basename(url).removesuffix(".git")
            refs = [ref for flag, ref in pairwise(words) if flag in ("-b", "--branch")]
            if "://" in url:
                clones[_join(here, [name, *operands[1:]][-1])] = "@".join([f"git+{url}", *refs])
        elif command == "checkout" and here in clones and (refs := _operands(words, {"-b"})):
            clones[here] = re.sub(r"@[^/]*$", "", clones[here]) + f"@{refs[0]}"
        elif command in ("cd", "WORKDIR") and words:
            here = _join(here, words[0])


def _commands(text: str) -> Iterator[tuple[str, list[str]]]:
    """The last word of each command's name, and its arguments."""
    for line in logical_lines(text):
        # A `;` in quotes starts a marker, and no command.
        for part in re.findall(r"""(?:"[^"]*"|'[^']*'|[^;&|])+""", line):
            if match := _COMMAND.search(part):
                arguments = re.sub(r"\s\d?>+\s*([A-Za-z/$.]\S*|$)", " ", match[2])  # redirections
                try:
                    yield match[1].split()[-1], shlex.split(arguments)
                except ValueError:
                    continue


def _operands(words: list[str], options_with_value: set[str]) -> list[str]:
    return [
        word
        for before, word in zip(["", *words], words)
        if before not in options_with_value and not re.search(r"^-|[$`{]", word)
    ]


def _is_path(word: str, words: list[str]) -> bool:
    is_editable = {("-e", word), ("--editable", word)} & {*pairwise(words)}
    return "://" not in word and bool(is_editable or "/" in word or word.startswith("."))


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))
