"""The rule for which callers get a patch, and the record of its uses that `--report` prints."""

import sys
from collections import defaultdict
from collections.abc import Callable
from types import FrameType

from .._settings import PORTED_DOCSTRING

#: The name under which this package was loaded; the runner does not use `compat`.
PACKAGE = __name__.partition(".")[0]
#: Code that only passes a request on.
_PLUMBING = (
    f"{PACKAGE}._runtime.",
    f"{PACKAGE}._commands.verify.",
    f"{PACKAGE}._commands.port.",
    "importlib",
    "_frozen_importlib",
)
#: Who wrote each package. Any other is the program's. JAX, NumPy and we are written for the
#: installed releases, and must see them as they are.
_AUTHORS = {
    **dict.fromkeys(["jax", "jaxlib", "numpy", PACKAGE], "JAX"),
    **dict.fromkeys(
        ["chex", "equinox", "haiku", "optax", "orbax", "scipy", "treescope"], "library"
    ),
    "flax": "Flax",
    "copy": "plumbing",
}
#: Where `numpy.load` unpickles. The names that it asks for are the file's.
_UNPICKLERS = [f"numpy.lib.{name}" for name in ("format", "npyio", "_format_impl", "_npyio_impl")]
#: The authors who are meant by each value of a patch's `callers`.
_CALLERS = {
    "everyone": {"program", "library", "Flax", "JAX", "plumbing"},
    "outside JAX": {"program", "library", "Flax"},
    "program": {"program"},
    "Flax": {"Flax"},
}

#: For each patch, the files and lines on which it has had an effect. None unless they are wanted.
uses: defaultdict[str, set[tuple[str, int]]] | None = None
#: For `port`: gets each such use, with its frame.
listener: Callable[[str, FrameType], None] | None = None


class _AuthorOfModule(dict):
    def __missing__(self, module: object) -> str:
        name = str(module)
        author = "program" if name in _UNPICKLERS else _AUTHORS.get(name.partition(".")[0])
        if getattr(sys.modules.get(name), "__doc__", None) == PORTED_DOCSTRING:
            author = "JAX"
        self[module] = "plumbing" if name.startswith(_PLUMBING) else author or "program"
        return self[module]


_author_of = _AuthorOfModule()


def is_among(frame: FrameType, callers: str, name: str = "") -> bool:
    """Whether the code that runs in this frame, or the code that it serves, is one of `callers`.

    `name` is that of the function which the frame calls.
    """
    while (author := _author_of[frame.f_globals.get("__name__")]) == "plumbing" and frame.f_back:
        frame = frame.f_back
    if author in _CALLERS[callers]:
        return True
    # A transform that calls a function without naming it, as in `vmap(jnp.take)`, only passes on
    # the program's call. Operators are never named.
    return author == "JAX" and name[:1] not in "_" and name not in frame.f_code.co_names


def is_plumbing(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(_PLUMBING)


def is_outside_jax(frame: FrameType) -> bool:
    """Whether this very frame is that of the program or of a library."""
    return _author_of[frame.f_globals.get("__name__")] in _CALLERS["outside JAX"]


def caller() -> FrameType:
    """The frame on whose behalf a name is being looked up."""
    frame = sys._getframe(1)
    while frame.f_back and is_plumbing(frame):
        frame = frame.f_back
    return frame


def start_recording() -> None:
    global uses
    uses = defaultdict(set)


def is_recorded() -> bool:
    return uses is not None or listener is not None


def record(patch: str) -> None:
    """Put a patch's effect down to the nearest code that is not JAX's, Python's or ours."""
    if not is_recorded():
        return
    frame = sys._getframe(1)
    while frame.f_back and (not is_outside_jax(frame) or is_of_python(frame)):
        frame = frame.f_back
    if uses is not None:
        uses[patch].add((frame.f_code.co_filename, frame.f_lineno))
    if listener:
        listener(patch, frame)


def is_of_python(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in sys.stdlib_module_names
