"""Runs a notebook, and keeps its old `pip install` cells from replacing JAX."""

import ast
import importlib.metadata
import importlib.util
import json
import os
import re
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
_SHELL_CELLS = ("bash", "sh", "shell")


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
    guard_jax(shell)
    for source in sources:
        result = shell.run_cell(source, store_history=True)
        if isinstance(result.error_in_exec, SystemExit | KeyboardInterrupt):
            raise result.error_in_exec
        if not result.success:
            raise SystemExit(1) from result.error_in_exec


def guard_jax(shell: Any) -> None:
    release_jax(shell)
    shell.ast_transformers.append(_Guard())


def release_jax(shell: Any) -> None:
    for guard in [each for each in shell.ast_transformers if isinstance(each, _Guard)]:
        shell.ast_transformers.remove(guard)
        guard.close()


class _Guard(ast.NodeTransformer):
    """Edits the shell commands of a cell, which IPython has by then turned into calls."""

    def __init__(self) -> None:
        self._version = importlib.metadata.version("jax")
        # An old library may ask for an old JAX too. With this, pip refuses to install it.
        self._folder = tempfile.TemporaryDirectory()
        pins = Path(self._folder.name, "jax.txt")
        pins.write_text(f"jax=={self._version}\n", encoding="utf-8")
        self._entry = f" {pins.as_uri()}"
        os.environ["PIP_CONSTRAINT"] = os.environ.get("PIP_CONSTRAINT", "") + self._entry

    def close(self) -> None:
        if others := os.environ.pop("PIP_CONSTRAINT", "").replace(self._entry, ""):
            os.environ["PIP_CONSTRAINT"] = others
        self._folder.cleanup()

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython")), method), arguments):
                texts = [each for each in arguments if isinstance(each, ast.Constant)]
            case _:
                return self.generic_visit(node)
        first = texts[0].value if texts else None
        is_shell_cell = method == "run_cell_magic" and first in _SHELL_CELLS
        if is_shell_cell or (texts and method in ("system", "getoutput")):
            texts[-1].value = _PIP.sub(self._without_jax, str(texts[-1].value))
        elif method == "run_line_magic" and first == "pip":
            command = _PIP.sub(self._without_jax, f"pip {texts[-1].value!s}")
            if not command.startswith("pip "):
                return ast.Constant(None)
            texts[-1].value = command.removeprefix("pip ")
        return node

    def _without_jax(self, command: re.Match[str]) -> str:
        words = _WORD.findall(command["words"])
        packages = [
            word
            for before, word in zip(["", *words], words)
            if not (word.startswith("-") or _OPTION_WITH_VALUE.fullmatch(before))
        ]
        of_jax = [word for word in packages if _JAX.match(word)]
        if not importlib.util.find_spec("pip"):  # so the command would find some other Python's
            of_jax, why = packages, "this environment has no pip, and `setup` adds its packages"
        else:
            why = f"JAX {self._version} stays, and runs the old code"
        if not of_jax:
            return command[0]
        print(f"jax-compat: pip skips {' '.join(of_jax)}: {why}", file=sys.stderr, flush=True)
        if of_jax == packages:
            return "cd . "  # does nothing, in every shell
        return " ".join([command["head"], *(word for word in words if word not in of_jax), ""])
