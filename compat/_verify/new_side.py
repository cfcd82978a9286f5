"""Records a program under the runner."""

from collections.abc import Callable

from .recorder import MAKERS, MAPS, Hook, Recorder

#: Where a program gets the maps once `fix` has been over it.
OUR_MAKERS = (*(f"compat.{name}" for name in MAPS), "compat.maps.xmap", "compat.legacy.shard_map")


def record(program: Callable[[], None], output: str, calls: int, noted: list[str]) -> None:
    recorder = Recorder(output, calls)
    Hook(recorder, (*MAKERS, *OUR_MAKERS, "compat.grad"), noted).start()
    recorder.run(program)
