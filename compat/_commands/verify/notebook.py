"""Prepares a notebook, so that both sides run the same code and neither needs IPython."""

import json
from pathlib import Path

from ..scan_and_fix.notebooks import Notebook
from ..scan_and_fix.text import SourceError
from .errors import VerifyError

NOTE = (
    "The notebook ran as its code cells in order, without IPython's magics and shell commands. "
    "What %time and the like measure ran once."
)


def write_cells(notebook: str, scratch: Path) -> str:
    """A file for the recorder's `run_program`, with each cell's Python by the cell's name."""
    try:
        document = Notebook(Path(notebook).read_bytes())
    except (SourceError, UnicodeError) as error:
        raise VerifyError(f"{notebook}: {error}") from None
    if document.faults:
        raise VerifyError(f"{notebook}: {document.faults[0]}")
    cells = {f"{notebook}:cell {block.cell}": block.python for block in document.blocks}
    (file := scratch / "cells.json").write_text(json.dumps(cells), encoding="ascii")
    return str(file)
