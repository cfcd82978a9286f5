"""Python's `warnings`."""

import re
import sys
import threading
import warnings
from collections.abc import Callable
from types import FrameType
from typing import Any

from ..._paths import is_installed
from .. import usage
from ..patcher import Patcher

#: What the interpreter itself says, with no frame of the standard library to show for it.
_FROM_THE_INTERPRETER = re.compile(r"Python 3\.\d|invalid .*(escape|literal)|datetime\.|\"is\b")
#: The helper through which the standard library warns, from Python 3.11 on.
_DEPRECATED = getattr(vars(warnings).get("_deprecated"), "__code__", None)
#: Whether the warning that this thread is matching against the filters is one of Python's.
_matching = threading.local()


class _Pattern:
    """Takes the place of a filter's regular expression, or of its None, and is equal to it.

    Filters of our own would disturb code that adds a filter and later removes the first one.
    """

    def __init__(self, given: Any) -> None:
        self.given = given
        self.pattern = getattr(given, "pattern", given) or ""

    def __eq__(self, other: object) -> bool:
        return bool(self.given == getattr(other, "given", other))

    def __hash__(self) -> int:
        return hash(self.given)

    def _matches(self, text: str) -> bool:
        if isinstance(self.given, str):
            return self.given == text
        return self.given is None or bool(self.given.match(text))


class _Message(_Pattern):
    def match(self, message: str) -> bool:
        _matching.is_of_python = _is_deprecation_of_python(message, sys._getframe(1))
        return self._matches(message)


class _Module(_Pattern):
    def match(self, module: str) -> bool:
        """It is asked after the message. While a file is compiled, `module` is its path."""
        path = getattr(sys.modules.get(module), "__file__", None) or module
        return self._matches(module) and not (_matching.is_of_python and is_installed(path))


def _is_deprecation_of_python(message: str, frame: FrameType) -> bool:
    while frame.f_back and frame.f_globals.get("__name__") == "warnings":
        if frame.f_code is _DEPRECATED:
            return True
        frame = frame.f_back
    is_from_module = usage.is_of_python(frame) and "deprecat" in message.lower()
    return is_from_module or bool(_FROM_THE_INTERPRETER.search(message))


def _sparing(entry: tuple) -> tuple:
    action, message, category, module, line = entry
    covers = issubclass(DeprecationWarning, category) or issubclass(SyntaxWarning, category)
    if action != "error" or not covers or isinstance(message, _Pattern):
        return entry
    return action, _Message(message), category, _Module(module), line


def _as_given(entry: tuple) -> tuple:
    return tuple(one.given if isinstance(one, _Pattern) else one for one in entry)


def spare_libraries(patcher: Patcher) -> None:
    def convert_filters(convert: Callable[[tuple], tuple]) -> None:
        warnings.filters[:] = map(convert, warnings.filters)  # type: ignore[index]

    def add_filter(today: Callable, action: str, *args: Any, **kwargs: Any) -> None:
        today(action, *args, **kwargs)
        if action == "error":
            convert_filters(_sparing)

    convert_filters(_sparing)  # as after `-W error`
    patcher.replace(add_filter)
    patcher.on_undo(convert_filters, _as_given)
