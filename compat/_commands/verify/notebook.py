"""Prepares a notebook, so that both sides run the same code and neither needs IPython."""

import json
import re
from pathlib import Path

from ..scan_and_fix.notebooks import Notebook
from ..scan_and_fix.text import SourceError
from .coverage import some
from .errors import VerifyError

#: Magics whose statement still runs, and those that only install or display.
_HARMLESS = re.compile(rb"\s*(%%?(time|timeit|matplotlib|capture)\b|[%!]pip3? )")


def write_cells(notebook: str, scratch: Path) -> tuple[str, str]:
    """A file for the recorder's `run_program`, with each cell's Python by the cell's name. Also
    gives a note on what that leaves out."""
    try:
        document = Notebook(Path(notebook).read_bytes())
    except (SourceError, UnicodeError) as error:
        raise VerifyError(f"{notebook}: {error}") from None
    if document.faults:
        raise VerifyError(f"{notebook}: {document.faults[0]}")
    cells = {f"{notebook}:cell {block.cell}": block.python for block in document.blocks}
    (file := scratch / "cells.json").write_text(json.dumps(cells), encoding="ascii")
    return str(file), _note(document)


def _note(document: Notebook) -> str:
    left_out = [
        f"cell {block.cell}:{number}"
        for block in document.blocks
        for number, line in enumerate(block.lines, 1)
        if line.lstrip().startswith((b"%", b"!"))
        and number in block.frozen_lines
        and not _HARMLESS.match(line)
    ]
    return (
        "The notebook ran as its code cells in order, without IPython's magics and shell commands. "
        "What %time and the like measure ran once."
    ) + f" These did not run, and the program may need them: {some(left_out)}." * bool(left_out)
