"""In the run under the runner: logs the maps, the patches and the files that the program uses.

It imports JAX only after the program has, since that may first set JAX's variables.
"""

import itertools
import os
import sys
import sysconfig
import traceback
import weakref
from collections.abc import Callable
from dataclasses import asdict
from types import FrameType
from typing import Any

from ..._runtime import usage
from ..._settings import settings
from ..verify.recorder.observer import Observer
from .replacements import ON_ANY_JAX, STREAMS

_OWN_USERS = tuple(
    f"{usage.PACKAGE}.{name}" for name in ("_engine.", "_commands.verify.recorder.arrays")
)
#: Not all of `sys.prefix`, which may hold the program too, as `/usr` holds `/usr/src/app`.
_INSTALLED = [sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "scripts")]
if sys.prefix != sys.base_prefix:  # where pip clones what it installs as editable
    _INSTALLED.append(os.path.join(sys.prefix, "src", ""))


def start(write: Callable[..., None]) -> None:
    observer = _Observer(write)
    usage.listener, settings.call_listener = observer.patch_used, observer.map_called
    settings.patches_on_any_jax = ON_ANY_JAX
    sys.addaudithook(observer.audit)


def _original_of(file: str) -> str:
    return sys.modules["_jax_compat_ported"].original_of(file)


class _Observer:
    def __init__(self, write: Callable[..., None]) -> None:
        self._write = write
        self._seen: set[Any] = set()
        self._ports = weakref.WeakKeyDictionary[Any, dict[Any, dict[str, Any]]]()

    def _is_new(self, *key: Any) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def audit(self, event: str, args: Any) -> None:
        if event == "exec" and getattr(args[0], "co_name", None) == "<module>":
            file = args[0].co_filename
            if not file.startswith(("<", *_INSTALLED)):
                self._write(loaded=_original_of(file))
            if self._is_new("path", *map(str, sys.path)):
                self._write(path=[_original_of(str(entry)) for entry in sys.path])

    def patch_used(self, patch: str, frame: FrameType) -> None:
        if _is_for_us(frame):
            return
        if patch in STREAMS:  # the stream must be chosen before the line that asks a library
            frames = (each for each, _ in traceback.walk_stack(frame))
            frame = next(filter(_is_of_program, frames), frame)
        code = frame.f_code
        if self._is_new(patch, code.co_filename, code, frame.f_lasti):
            spans = code.co_positions() if sys.version_info >= (3, 11) else ()
            self._write(
                patch=patch,
                file=_original_of(code.co_filename),
                line=frame.f_lineno or 1,
                span=next(itertools.islice(spans, frame.f_lasti // 2, None), None),
                package=str(frame.f_globals.get("__name__")).partition(".")[0],
            )

    def map_called(self, owner: Any, args: Any, kwargs: Any) -> None:
        """`owner` is the map's dispatcher. It does not come here for a call like its last."""
        import jax

        from ... import _jax
        from ..._engine.maps.codegen.literals import NoPlainForm
        from ..._engine.resources import thread_resources

        ports, env = self._ports.setdefault(owner, {}), thread_resources.env
        if env not in ports:
            try:
                ports[env] = {"port": asdict(owner.write_port())}
            except NoPlainForm as error:
                ports[env] = {"problem": str(error)}
        leaves, tree = jax.tree.flatten((args, kwargs))
        signature = repr([tree, *map(_described, leaves), _jax.enclosing_traces()])
        file, line = owner.made_at
        entry = {"map": owner.title, "file": _original_of(file), "line": line, **ports[env]}
        entry |= {"signature": hash(signature), "within": _outermost_call()}
        if self._is_new(repr(entry)):
            self._write(**entry)


def _is_of_program(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return usage.is_outside_jax(frame) and not file.startswith(("<", *_INSTALLED))


def _is_for_us(users: FrameType) -> bool:
    """Whether it is a map of ours or the recorder that has used a patch, and not the program."""
    frame: Any = sys._getframe()
    while frame is not users:
        if str(frame.f_globals.get("__name__")).startswith(_OWN_USERS):
            return True
        frame = frame.f_back
    return False


def _described(leaf: Any) -> Any:
    if hasattr(leaf, "shape"):
        return leaf.shape, getattr(leaf, "dtype", None)
    return leaf if isinstance(leaf, str | bool) else type(leaf)


def _outermost_call() -> list[str] | None:
    """The kind and the place of the function whose call the recorder is watching."""
    frame: Any = sys._getframe()
    while frame:
        if frame.f_code is Observer.outermost_call.__code__:
            return [frame.f_locals["made"].kind, frame.f_locals["made"].site]
        frame = frame.f_back
    return None
