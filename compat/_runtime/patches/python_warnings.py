"""Python's `warnings`."""

import re
import sys
import warnings
from collections.abc import Callable
from typing import Any

from ..._paths import is_installed
from .. import usage
from ..patcher import Patcher

#: What the interpreter itself says, with no frame of the standard library to show for it.
_FROM_THE_INTERPRETER = re.compile(r"Python 3\.\d|invalid .*(escape|literal)|datetime\.|\"is\b")
#: The helper through which the standard library warns, from Python 3.11 on.
_DEPRECATED = getattr(vars(warnings).get("_deprecated"), "__code__", None)


class _FromPython:
    """A filter asks `match` of its message and of its module, as it would a regular expression."""

    pattern = "what Python deprecates"

    def match(self, message: str) -> bool:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") == "warnings":
            if frame.f_code is _DEPRECATED:
                return True
            frame = frame.f_back
        return usage.is_of_python(frame) or bool(_FROM_THE_INTERPRETER.search(message))


class _InLibrary:
    pattern = "an installed library"

    def match(self, module: str) -> bool:
        """While a file is compiled, its path takes the place of the module's name."""
        return is_installed(getattr(sys.modules.get(module), "__file__", None) or module)


_FILTERS: list[Any] = [
    ("default", _FromPython(), category, _InLibrary(), 0)
    for category in (DeprecationWarning, SyntaxWarning)
]


def spare_libraries(patcher: Patcher) -> None:
    def withdraw() -> None:
        warnings.filters[:] = [one for one in warnings.filters if one not in _FILTERS]  # type: ignore[index]

    def put_first() -> None:
        withdraw()
        warnings.filters[:0] = _FILTERS  # type: ignore[index]

    def add_filter(today: Callable, action: str, *args: Any, **kwargs: Any) -> None:
        today(action, *args, **kwargs)
        if action == "error":
            put_first()

    if any(action == "error" for action, *_ in warnings.filters):  # as after `-W error`
        put_first()
    patcher.replace(add_filter)
    patcher.on_undo(withdraw)
