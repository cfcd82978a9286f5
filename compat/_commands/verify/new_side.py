"""Records a program under the runner."""

from collections.abc import Callable

from .recorder import MAKERS, MAPS, Hook, Recorder

#: Where a program gets the maps once `fix` has been over it.
OUR_MAKERS = (*(f"compat.{name}" for name in MAPS), "compat.maps.xmap", "compat.legacy.shard_map")


def record(
    program: Callable[[], None], output: str, calls: int, noted: list[str], maps: list[str]
) -> None:
    """Of the maps it watches only those that the old side did, so that the calls pair up."""
    unwatched = {*MAPS} - {*maps}
    makers = [*MAKERS, *OUR_MAKERS, "compat.grad"]
    makers = [path for path in makers if path.rpartition(".")[2] not in unwatched]
    recorder = Recorder(output, calls)
    Hook(recorder, makers, noted).start()
    recorder.run(program)
