"""The syntax tree of a Python file or a notebook."""

import ast
import warnings
from pathlib import Path

from ...scan_and_fix.notebooks import Notebook
from ...scan_and_fix.text import SourceBlock, SourceError
from ..errors import SetupError


def parse(file: Path) -> ast.Module | None:
    """None if it is not Python 3. A notebook's cells count as one file."""
    if file.suffix == ".ipynb":
        trees = filter(None, (_parse(cell.python) for cell in cells_of(file)))
        return ast.Module([statement for tree in trees for statement in tree.body], [])
    try:
        return _parse(file.read_bytes())
    except OSError:
        return None


def cells_of(notebook: Path) -> list[SourceBlock]:
    try:
        return Notebook(notebook.read_bytes()).blocks
    except (SourceError, UnicodeError, OSError) as error:
        raise SetupError(f"{notebook.name}: {error}") from None


def _parse(source: str | bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # old files are full of invalid escapes
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None
