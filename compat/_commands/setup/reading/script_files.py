"""The `pip install` and `git clone` commands of shell scripts, Dockerfiles and the like."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from ...scan_and_fix.magics import shell_commands
from .declarations import Declarations, Role, read_text
from .pip_files import INDEX_OPTIONS, logical_lines, read_requirements
from .sources import cells_of

_LISTS = ("-r", "--requirement", "-c", "--constraint")
#: Options of `pip install` and `uv pip install`.
_OTHERS_WITH_VALUE = """
    -C -b -p -t --abi --build --build-constraint --cache-dir --cert --client-cert
    --config-settings --default-timeout --exclude-newer --exists-action --extra --global-option
    --group --implementation --index --index-strategy --install-option --keyring-provider
    --link-mode --log --log-file --no-binary --only-binary --override --platform --prefix
    --prerelease --progress-bar --proxy --python --python-platform --python-version --report
    --resolution --resume-retries --retries --root --root-user-action --src --target --timeout
    --trusted-host --upgrade-strategy --use-deprecated --use-feature
"""
_PIP_VALUES = {*INDEX_OPTIONS, *_LISTS, *_OTHERS_WITH_VALUE.split()}
#: In a shell, a Dockerfile or Python.
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:(?:export|ARG|ENV|%env) +)?(\w+) *(\+?= *)("[^"\n]*"|'[^'\n]*'|\S*)(.*)""", re.M
)
_PIN_OF_JAX = re.compile(r"(?<![\w.-])jax(?:\[[\w,-]*\])? *== *(0\.\d+\.\d+)", re.I)
_GIT_VALUES = {"-b", "--branch", "--depth", "-j", "--jobs"}
_COMMAND = re.compile(
    r"\b(pip[\d.]*(?: +-\S+)* +install|git +clone|git +checkout|cd|WORKDIR) +([^\n]*)"
)


def read_script(file: Path, role: Role, found: Declarations) -> None:
    """A requirement that only the running script could tell gets a note."""
    if file.suffix == ".ipynb":
        source = "\n".join(cell.text for cell in cells_of(file))
        text = "\n".join(shell_commands(cell.text) for cell in cells_of(file))
    else:
        text = source = read_text(file)
    if file.suffix.lower() in (".md", ".rst"):  # a command in running text ends at its backtick
        text = text.replace("`", "\n")
    clones: dict[str, str] = {}  # the URL for pip, by the folder of the clone
    here = "."
    for command, words in _commands(_expanded(text, source)):
        if command == "install":
            for option, name in pairwise(words):
                if option in _LISTS:
                    its_role = role if option in _LISTS[:2] else Role.CONSTRAINT
                    _include(name, here, file, its_role, found)
            for word in _operands(words, _PIP_VALUES):
                folder = _join(here, word.partition("[")[0])
                if _is_computed(word):
                    found.note(file, f"{_place(file, word)}skipped `{word}`, which is computed")
                    if package := re.match(r"([A-Za-z][\w.-]*)[=<>~]", word):
                        found.add(package[1], file, role)
                elif folder in clones and _is_path(word, words):
                    found.add(clones[folder], file, Role.OPTIONAL)
                elif re.match(r"[A-Za-z]", word) and not _is_path(word, words):
                    found.add(word, file, role)
        elif command == "clone" and (operands := _operands(words, _GIT_VALUES)):
            url = re.sub(r"^git@([\w.-]+):", r"ssh://git@\1/", operands[0].rstrip("/"))
            name = posixpath.basename(url).removesuffix(".git")
            refs = [ref for flag, ref in pairwise(words) if flag in ("-b", "--branch")]
            if "://" in url and not any(map(_is_computed, [url, *refs])):
                clones[_join(here, [name, *operands[1:]][-1])] = "@".join([f"git+{url}", *refs])
        elif command == "checkout" and here in clones and (refs := _operands(words, {"-b"})):
            if not _is_computed(refs[0]):
                clones[here] = re.sub(r"@[^/]*$", "", clones[here]) + f"@{refs[0]}"
        elif command in ("cd", "WORKDIR") and words:
            here = _join(here, words[0])


def read_mention_of_jax(readme: Path, found: Declarations) -> None:
    """As in "we used jax==0.2.26". Of several releases, only a reader can tell which is meant."""
    versions = set(_PIN_OF_JAX.findall(read_text(readme)))
    if len(versions) == 1:
        found.add(f"jax=={versions.pop()}", readme, Role.OPTIONAL)


def _expanded(text: str, source: str) -> str:
    """With the value of each variable that the source sets just once, to a literal."""
    values: dict[str, str | None] = {}
    for name, operator, value, rest in _ASSIGNMENT.findall(source):
        is_literal = re.match(r"""["'\d]""", value) and "+" not in operator
        is_plain = is_literal and not _is_computed(value) and not rest.partition("#")[0].strip()
        values[name] = value.strip("\"'") if is_plain and name not in values else None
    return re.sub(r"\$?\{(\w+)\}|\$(\w+)", lambda m: values.get(m[1] or m[2]) or m[0], text)


def _is_computed(word: str) -> bool:
    return bool(re.search(r"[$`{]", word))


def _place(file: Path, word: str) -> str:
    """The first line that holds the word, as the start of a note."""
    is_notebook = file.suffix == ".ipynb"
    parts = [(c.cell, c.text) for c in cells_of(file)] if is_notebook else [(None, read_text(file))]
    for cell, text in parts:
        if word in text:
            line = text.partition(word)[0].count("\n") + 1
            return f"cell {cell}, line {line}: " if is_notebook else f"line {line}: "
    return ""


def _include(name: str, here: str, file: Path, role: Role, found: Declarations) -> None:
    """A `cd` may only have led into the clone of this very repository."""
    inside = name.removeprefix(f"{found.root.name}/")
    paths = (file.parent / here / name, file.parent / name, found.root / name, found.root / inside)
    if included := next(filter(Path.is_file, paths), None):
        read_requirements(included.resolve(), role, found)
    else:
        found.note(file, f"{_place(file, name)}skipped {name}, which is not a file here")


def _commands(text: str) -> Iterator[tuple[str, list[str]]]:
    """The last word of each command's name, and its arguments."""
    for line in logical_lines(text):
        # A `;` in quotes starts a marker, and no command.
        for part in re.findall(r"""(?:"[^"]*"|'[^']*'|[^;&|])+""", line):
            if match := _COMMAND.search(part):
                arguments = re.sub(r"\s\d?>+\s*([A-Za-z/$.]\S*|$)", " ", match[2])  # redirections
                arguments = re.sub(r"(--requirement|--constraint)=", r"\1 ", arguments)
                try:
                    yield match[1].split()[-1], shlex.split(arguments)
                except ValueError:
                    continue


def _operands(words: list[str], options_with_value: set[str]) -> list[str]:
    return [
        word
        for before, word in zip(["", *words], words)
        if before not in options_with_value and not word.startswith("-")
    ]


def _is_path(word: str, words: list[str]) -> bool:
    is_editable = {("-e", word), ("--editable", word)} & {*pairwise(words)}
    return "://" not in word and bool(is_editable or "/" in word or word.startswith("."))


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))
