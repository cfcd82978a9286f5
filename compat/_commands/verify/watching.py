"""Starts the recorder or the lockstep in a process on today's JAX."""

from pathlib import Path
from typing import Any

from .closeness import Tolerances
from .lockstep import Lockstep
from .recorder.hook import LOOP_MAKERS, MAKERS, MAPS
from .recorder.observer import Observer
from .recorder.writer import Recorder
from .recording import read_recording

#: Where a program gets the maps once `fix` has been over it.
OUR_MAKERS = (*(f"compat.{name}" for name in MAPS), "compat.maps.xmap", "compat.legacy.shard_map")


def watch(options: dict[str, Any]) -> Observer:
    """The options are `processes.Watching`, and in a child process also `root`."""
    makers = [*MAKERS, *OUR_MAKERS, "compat.grad", *LOOP_MAKERS, *options["more_makers"]]
    observer: Observer
    if options["against"]:
        old = read_recording(Path(options["against"])).first(options["calls"])
        tolerances, folder = Tolerances(**options["tolerances"]), Path(options["output"])
        observer = Lockstep(old, folder, tolerances, options["pair_by"], options.get("root"))
        observer.helpers = {path.partition(".")[0] for path in options["more_makers"]}
        # It watches only what the old side did, so that the calls pair up.
        unwatched = {*MAPS, "jvp", "linearize"} - {*old.maps, *old.also}
        makers = [path for path in makers if path.rpartition(".")[2] not in unwatched]
        makers = [path for path in makers if old.loops or path not in LOOP_MAKERS]
    else:
        limits = options["calls"], options["disk_budget"]
        observer = Recorder(options["output"], *limits, options.get("root"))
    observer.watch(makers, options["noted"])
    return observer
