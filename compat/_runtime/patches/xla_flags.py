"""`XLA_FLAGS`, which XLA reads when a backend starts."""

import os
import sys
from collections.abc import Callable
from typing import Any

from packaging.version import Version

from ..._catalog.xla_flags import REMOVED_FLAGS
from ..._jax.backends import JAXLIB_VERSION, backend_start
from ..devices import flags_in_force, keep_device_count, name_of
from ..patcher import Patcher

_announced: set[str] = set()


def keep_count(patcher: Patcher) -> None:
    _now_and_at_backend_start(patcher, keep_device_count)


def drop_removed(patcher: Patcher) -> None:
    _now_and_at_backend_start(patcher, _drop_removed_flags)


def _now_and_at_backend_start(patcher: Patcher, edit: Callable[[], None]) -> None:
    def edit_variable() -> None:
        given = os.environ.get("XLA_FLAGS", "")
        edit()
        if (edited := os.environ.get("XLA_FLAGS", "")) != given:
            patcher.record()
            patcher.on_undo(_put_back, edited, given)

    def start(today: Callable, platform: str) -> Any:
        edit_variable()
        return today(platform)

    edit_variable()
    patcher.replace(start, backend_start())


def _put_back(edited: str, given: str) -> None:
    if os.environ.get("XLA_FLAGS") == edited:
        os.environ["XLA_FLAGS"] = given


def _drop_removed_flags() -> None:
    """XLA once ignored what it did not understand. Now it aborts."""
    flags, text = flags_in_force(), os.environ.get("XLA_FLAGS", "").strip()
    jaxlib = Version(JAXLIB_VERSION)
    gone = " ".join(names for last, names in REMOVED_FLAGS.items() if jaxlib > Version(last))
    dropped = [flag for flag in flags if name_of(flag) in gone.split()]
    if text and not flags and not os.path.isfile(text):
        dropped = [text]  # it would be taken for the name of a file
    if not dropped:
        return
    os.environ["XLA_FLAGS"] = " ".join(flag for flag in flags if flag not in dropped)
    if news := [flag for flag in dropped if flag not in _announced]:
        _announced.update(news)
        print(
            f"jax-compat: left out of XLA_FLAGS, as jaxlib {jaxlib} would abort: {' '.join(news)}",
            file=sys.stderr,
        )
