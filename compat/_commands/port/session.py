"""Runs a program under the runner while its maps are ported."""

import itertools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..._interruption import ending_cleanly
from ..._runtime.runner import ProgramNotFoundError
from ..verify.recorder.hook import MAKERS, Hook
from ..verify.recorder.observer import stop_at_once
from ..verify.watching import OUR_MAKERS


class Session:
    """It imports JAX only after the program has, since that may first set JAX's variables."""

    def __init__(self, output: Path, limit: int | None) -> None:
        self._given, self._output = output, output.absolute()  # the program may change directory
        self._limit, self._count = limit, itertools.count(1)
        self._places: Any = None
        self._streams = sys.stdout, sys.stderr

    def run(self, program: Callable[[], None]) -> int:
        """The exit code."""
        Hook(self, (*MAKERS, *OUR_MAKERS)).start()
        has_failed = False
        try:
            program()
        except SystemExit as stop:
            has_failed = stop.code not in (None, 0)
        except KeyboardInterrupt:
            if self._found():
                self._write(self._found())
            raise
        except ProgramNotFoundError:
            raise
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)
            has_failed = True
        with ending_cleanly():
            return self._finish(has_failed)

    def call(self, *call: Any) -> Any:
        from .places import Places

        self._places = self._places or Places(self._after_call)
        return self._places.call(*call)

    def _after_call(self) -> None:
        if next(self._count) == self._limit:
            sys.stdout.flush()
            sys.stdout, sys.stderr = self._streams  # the program may have redirected them
            stop_at_once(self._finish(has_failed=False))

    def _found(self) -> list[Any]:
        return list(self._places.found.values()) if self._places else []

    def _finish(self, has_failed: bool) -> int:
        places = self._found()
        for site in self._places.native if self._places else ():
            print(f"{site}: this map is JAX's own, and needs no port")
        if has_failed:
            print("jax-compat: the program has failed, so later maps are missing", file=sys.stderr)
        if not places:
            print("jax-compat: the program has called no map that needs a port", file=sys.stderr)
            return 2
        self._write(places)
        return 1 if any(place.problem for place in places) else 2 * has_failed

    def _write(self, places: list[Any]) -> None:
        from . import module

        if any(module.names_for(places)):
            module.write_module(self._output, places)
        print("\n".join(module.report(self._given, places)))
