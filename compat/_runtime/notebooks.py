"""Runs a notebook, and keeps its old `pip install` cells from replacing JAX."""

import ast
import importlib.metadata
import importlib.util
import json
import os
import re
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any

_PIP = re.compile(
    r"""(?P<head> (?:\S*python[\d.]*\s+-m\s+ | \{[\w.]+\}\s+-m\s+ | uv\s+ | \S*/)?
                  \bpip[\d.]* (?:\s+-\S+)* \s+(?:un)?install )
        (?P<words> (?: "[^"]*" | '[^']*' | \\\n | (?!\s\d?>\s*[/&A-Za-z]|\s\#)[^\n;&|] )* )""",
    re.X,
)
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s\\])+""")
_JAX = re.compile(
    r"""["']?(\S*/)?(jax|jaxlib|libtpu(.nightly)?|jax.(cuda|rocm)[\w-]*)"""
    r"""(["']?$|[\[<>=!~ ]|-\d.*\.whl|(\.git)?[@#]|\.git)""",
    re.I,
)
_OPTION_WITH_VALUE = re.compile(r"-[fi]|--(find-links|(extra-)?index-url)")
_LIST = re.compile(r"(?<!\S)(-[rc]|--requirement|--constraint)[ =]+(\S+)")
_SHELL_CELLS = ("bash", "sh", "shell")
_CONSTRAINTS = ("PIP_CONSTRAINT", "UV_CONSTRAINT")
#: Does nothing, in every shell.
_NOTHING = "cd . "
_LOAD = ast.Load()


class NotebookError(Exception):
    """The notebook cannot be run."""


def run_notebook(file: str) -> None:
    """Its code cells in order, in IPython. The first error ends the process."""
    try:
        cells = json.loads(Path(file).read_bytes())["cells"]
        sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except OSError as error:
        raise NotebookError(f"cannot open {file!r}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError):
        raise NotebookError(f"{file!r} is not a notebook of format 4") from None
    if not importlib.util.find_spec("IPython"):
        raise NotebookError(f"a notebook needs IPython, which `jax-compat setup {file}` installs")
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    class Shell(InteractiveShell):
        def enable_gui(self, gui: object = None) -> None:
            """For `%matplotlib inline`. There is no window to drive."""

    settings = Config({"HistoryManager": {"enabled": False}})
    shell = Shell.instance(config=settings, colors="nocolor", xmode="Plain")
    guard_jax(shell, file)
    for source in sources:
        result = shell.run_cell(source, store_history=True)
        if isinstance(result.error_in_exec, SystemExit | KeyboardInterrupt):
            raise result.error_in_exec
        if not result.success:
            raise SystemExit(1) from result.error_in_exec


def guard_jax(shell: Any, notebook: str = "NOTEBOOK") -> None:
    release_jax(shell)
    shell.ast_transformers.append(_Guard(shell, notebook))


def release_jax(shell: Any) -> None:
    for guard in [each for each in shell.ast_transformers if isinstance(each, _Guard)]:
        shell.ast_transformers.remove(guard)
        guard.close()


class _Guard(ast.NodeTransformer):
    """Takes over the shell commands of a cell, which IPython has by then turned into calls.

    They are edited when they run, since they may use variables and files of the same cell.
    """

    def __init__(self, shell: Any, notebook: str) -> None:
        self._shell, self._notebook = shell, notebook
        self._version = importlib.metadata.version("jax")
        # An old library or a subprocess may ask for an old JAX too. With this, it is refused.
        self._folder = tempfile.TemporaryDirectory()
        pins = Path(self._folder.name, "jax.txt")
        installed = (
            each for each in importlib.metadata.distributions() if _JAX.match(each.name or "")
        )
        versions = {each.name: each.version for each in reversed(list(installed))}
        pins.write_text("".join(f"{n}=={v}\n" for n, v in versions.items()), encoding="utf-8")
        self._entry = f" {pins.as_uri()}"
        for variable in _CONSTRAINTS:
            os.environ[variable] = (os.environ.get(variable, "") + self._entry).lstrip()
        shell.meta.jax_guard = self

    def close(self) -> None:
        for variable in _CONSTRAINTS:
            if others := f" {os.environ.pop(variable, '')}".replace(self._entry, "").strip():
                os.environ[variable] = others
        self._folder.cleanup()

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(
                ast.Attribute(ast.Call(ast.Name("get_ipython")) as shell, method),
                [ast.Constant(first), *_] as arguments,
            ):
                guard = ast.Attribute(ast.Attribute(shell, "meta", _LOAD), "jax_guard", _LOAD)
            case _:
                return self.generic_visit(node)
        is_shell_cell = method == "run_cell_magic" and first in _SHELL_CELLS
        if is_shell_cell or (method in ("system", "getoutput") and len(arguments) == 1):
            given = [arguments[-1], ast.Constant(not is_shell_cell)]
            arguments[-1] = ast.Call(ast.Attribute(guard, "edit", _LOAD), given, [])
        elif method == "run_line_magic" and first in ("pip", "uv"):
            node.func = ast.Attribute(guard, "run_magic", _LOAD)
        return node

    def run_magic(self, name: str, line: str) -> None:
        command = self.edit(f"{name} {line}", has_variables=True, depth=2)
        if command.startswith(f"{name} "):
            self._shell.run_line_magic(name, command.removeprefix(f"{name} "))

    def edit(self, text: str, has_variables: bool, depth: int = 1) -> str:
        """`depth` counts the frames up to the cell's code."""
        for command in reversed(list(_PIP.finditer(text))):
            words = command["words"]
            if has_variables:
                words = self._shell.var_expand(words, depth=depth)
            is_here = not re.search(r"\bcd\s", text[: command.start()])
            if edited := self._without_jax(command["head"], words, is_here):
                text = text[: command.start()] + edited + text[command.end() :]
        return text

    def _without_jax(self, head: str, arguments: str, is_here: bool) -> str | None:
        """None if the command can stay."""
        words = _WORD.findall(arguments)
        packages = [
            word
            for before, word in zip(["", *words], words)
            if not (word.startswith("-") or _OPTION_WITH_VALUE.fullmatch(before))
        ]
        if not importlib.util.find_spec("pip"):  # so the command would find some other Python's
            remedy = shlex.join(["jax-compat", "setup", "--replace", self._notebook])
            _say_skipped(packages, f"this environment has no pip; `{remedy}` adds what is missing")
            return _NOTHING
        skipped = [word for word in packages if _JAX.match(word)]
        rest = " ".join(word for word in words if word not in skipped)
        is_all = skipped == packages
        if is_here:
            rest = self._with_copied_lists(rest, Path(), skipped, set())
        if not skipped:
            return None
        _say_skipped(skipped, f"JAX {self._version} stays, and runs the old code")
        return _NOTHING if is_all else f"{head} {rest} "

    def _with_copied_lists(
        self, text: str, folder: Path, skipped: list[str], above: set[Path]
    ) -> str:
        """Each `-r FILE` then names a copy without JAX, whose lines are added to `skipped`."""

        def copy(option: re.Match[str]) -> str:
            file = (folder / option[2].strip("'\"")).resolve()
            try:
                lines = file.read_text("utf-8-sig").replace("\\\n", " ").splitlines()
            except (OSError, UnicodeError):
                return option[0]
            of_jax = [line for line in lines if _JAX.match(line.strip())]
            skipped.extend(re.split(r"\s+(?:#|--)", line.strip())[0] for line in of_jax)
            rest = "" if file in above else "\n".join(x for x in lines if x not in of_jax)
            rest = self._with_copied_lists(rest, file.parent, skipped, {*above, file})
            new = Path(tempfile.mkdtemp(dir=self._folder.name), "requirements.txt")
            new.write_text(rest, encoding="utf-8")
            return f'{option[1]} "{new.as_posix()}"'

        return _LIST.sub(copy, text)


def _say_skipped(words: list[str], why: str) -> None:
    print(f"jax-compat: pip skips {' '.join(words)}: {why}", file=sys.stderr, flush=True)
