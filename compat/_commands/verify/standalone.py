"""Joins the recorder's modules into the one file that runs beside an old JAX."""

import re
from pathlib import Path

#: Each comes after those that it imports.
_MODULES = "links hook arrays summary journal observer writer children main"
_FUTURE = "from __future__ import annotations\n"
_OWN_IMPORT = re.compile(r"^from \.\w* import (\([^)]*\)|.*)\n", re.MULTILINE)


def recorder_source() -> str:
    def source(module: str) -> str:
        return (Path(__file__).parent / f"recorder/{module}.py").read_text(encoding="utf-8")

    bodies = (_OWN_IMPORT.sub("", source(name)).replace(_FUTURE, "") for name in _MODULES.split())
    return "\n\n".join([source("__init__"), *bodies])
