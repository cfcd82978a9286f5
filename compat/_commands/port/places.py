"""Watches a program's calls, and ports each place that makes a map at its first one."""

import threading
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import jax

from ... import _jax
from ..._engine.maps.codegen import NoPlainForm, Port, running_ports
from ..._engine.maps.dispatch import dispatcher_of
from ..verify.recorder.hook import MAPS, Made
from . import checking
from .checking import Arguments


@dataclass(eq=False)
class Place:
    """A line that has made a map."""

    site: str
    title: str
    #: What the program calls the body.
    body: str
    port: Port | None = None
    #: Why it has no port; None once it has one that has passed its check.
    problem: str | None = "it was called only with abstract values, as under eval_shape"
    is_settled: bool = False
    #: The median seconds of the shim and of the port.
    seconds: tuple[float, float] | None = None
    #: The call around it that was checked and timed in its place.
    checked_within: str | None = None


@dataclass
class Places:
    """An observer for `recorder.Hook`."""

    #: Called after each outermost call.
    after_call: Callable[[], None]
    found: dict[Hashable, Place] = field(default_factory=dict)
    #: The lines that call JAX's own pmap or shard_map, which need no port.
    native: dict[str, None] = field(default_factory=dict)
    _called: weakref.WeakSet[Made] = field(default_factory=weakref.WeakSet)
    _thread: threading.local = field(default_factory=threading.local)

    def call(self, made: Made, function: Any, args: Any, kwargs: Any) -> Any:
        met: list[Place] | None = getattr(self._thread, "met", None)
        place = self._place_of(made, function)
        if met is not None or not _jax.at_top_level():
            if met is not None and place:
                met.append(place)
            return function(*args, **kwargs)
        # Only the call that traces a function shows the maps within it, and then inputs are gone.
        is_new = made not in self._called and not (place and place.is_settled)
        kept = checking.copied((args, kwargs)) if is_new else None
        self._called.add(made)
        self._thread.met = met = [place] if place else []
        try:
            result = function(*args, **kwargs)
            waiting = [each for each in met if not each.is_settled]
            if kept and waiting:
                self._check(made, place, function, kept, result, waiting)
        finally:
            self._thread.met = None
        self.after_call()
        return result

    def _place_of(self, made: Made, function: Any) -> Place | None:
        if made.kind not in MAPS:  # though `jit` copies the attributes of a map within it
            return None
        if dispatcher := dispatcher_of(function):
            body = made.name if made.name.isidentifier() else "..."
            place = Place(made.site, f"{made.kind}({made.name})", body)
            return self.found.setdefault(dispatcher.place, place)
        if made.kind == "shard_map" and hasattr(function, "explain"):
            place = Place(made.site, f"shard_map({made.name})", made.name, is_settled=True)
            place.problem = "shard_map has no automatic port; MIGRATION.md shows one by hand"
            return self.found.setdefault(made.site, place)
        if made.kind == "shard_map" or callable(getattr(function, "lower", None)):
            self.native[made.site] = None
        return None

    def _check(
        self,
        made: Made,
        own: Place | None,
        function: Any,
        kept: Arguments,
        result: Any,
        waiting: list[Place],
    ) -> None:
        ports: dict[Hashable, Port] = {}
        try:
            run = _run_map if own else _run_around_maps
            problem, seconds = run(function, kept, result, ports)
        except NoPlainForm as error:
            problem, seconds = str(error), None
        except Exception as error:  # the program itself goes on
            problem, seconds = f"its port raises {type(error).__name__}: {error}", None
        for key, place in self.found.items():
            if place in waiting:
                place.port, place.is_settled = ports.get(key), True
                place.problem = problem or (None if place.port else "it was not traced again")
                place.seconds = seconds
                if place is not own:
                    place.checked_within = f"{made.kind}({made.name}) of {made.site}"


_Verdict = tuple[str | None, Any]


def _run_map(mapped: Any, kept: Arguments, result: Any, ports: dict[Hashable, Port]) -> _Verdict:
    dispatcher, plain = dispatcher_of(mapped), checking.with_plain_arrays(kept)
    assert dispatcher
    ports[dispatcher.place] = port = dispatcher.write_port(*kept)
    ported = port.around(dispatcher.fun)
    args, kwargs = checking.copied(plain)
    with running_ports.heard_by(ports.__setitem__), running_ports.within(port):
        got = ported(*args, **kwargs)
    # Even if it differs here: other processes may go on, and would wait for this one.
    seconds = tuple(checking.median_seconds([mapped, ported], [kept, plain]))
    return checking.difference(result, got, kept), seconds


def _run_around_maps(
    function: Any, kept: Arguments, result: Any, ports: dict[Hashable, Port]
) -> _Verdict:
    """A `jit` or a gradient is traced again, with ports in place of the maps."""
    (shim_seconds,) = checking.median_seconds([function], [kept])
    jax.clear_caches()
    try:
        with running_ports.heard_by(ports.__setitem__):
            args, kwargs = checking.copied(kept)
            problem = checking.difference(result, function(*args, **kwargs), kept)
            if not hasattr(function, "lower"):  # with no `jit`, each call writes the ports again
                return problem, None
            return problem, (shim_seconds, *checking.median_seconds([function], [kept]))
    finally:
        jax.clear_caches()
