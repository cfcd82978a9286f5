"""Records a program under the runner."""

from collections.abc import Callable

from .causes import functions_to_note
from .recorder import MAKERS, MAPS, Hook, Recorder

#: Where a program gets the maps once `fix` has been over it.
OUR_MAKERS = (*(f"compat.{name}" for name in MAPS), "compat.maps.xmap")


def watch(program: Callable[[], None], output: str, calls: int | None) -> None:
    recorder = Recorder(output, calls)
    Hook(recorder, (*MAKERS, *OUR_MAKERS, "compat.grad"), functions_to_note()).start()
    recorder.run(program)
