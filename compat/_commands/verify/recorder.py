"""Records a program's calls of the parallel maps and of jit, for `jax-compat verify`.

    python recorder.py --output FILE [--devices N] [--calls N] (SCRIPT | -m MODULE) [ARG ...]

This one file is all that the machine with the old JAX needs. It runs on Python 3.7 with NumPy, so
it imports nothing from jax-compat, and knows the arrays of every release by itself.
docs/verify.md describes the format.
"""

from __future__ import annotations

import argparse
import base64
import contextlib
import functools
import hashlib
import json
import multiprocessing
import operator
import os
import runpy
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MethodType, ModuleType
from typing import Any

import numpy as np

FORMAT, VERSION = "jax-compat recording", 1

MAPS = ("xmap", "soft_pmap", "pjit", "pmap", "shard_map")
GRADIENTS = ("grad", "value_and_grad", "jacrev", "jacobian", "hessian", "vjp")
#: A map under a transform sees no numbers, so the transform's call is recorded in its place.
TRANSFORMS = (*GRADIENTS, "jacfwd", "vmap")
_IN_JAX = ("jit", "pmap", "soft_pmap", *TRANSFORMS)
MAKERS = (
    *(f"{module}.{name}" for module in ("jax", "jax.api") for name in _IN_JAX),
    "jax.experimental.maps.xmap",
    "jax.experimental.maps.soft_pmap",
    "jax.experimental.pjit.pjit",
    "jax.experimental.shard_map.shard_map",
)


# Watching calls


def _is_machinery(frame: Any) -> bool:
    name = str(frame.f_globals.get("__name__"))
    is_ours = name.partition(".")[0] in ("jax", "jaxlib", "_jax_compat")
    return is_ours or frame.f_globals is globals()


def _is_library(frame: Any) -> bool:
    file = frame.f_code.co_filename
    is_installed = "site-packages" in file or "dist-packages" in file
    return is_installed or file.startswith((os.path.dirname(os.__file__), "<frozen"))


def _outer_frames() -> Iterator[Any]:
    frame: Any = sys._getframe(1)
    while frame:
        if not _is_machinery(frame):
            yield frame
        frame = frame.f_back


def site() -> str:
    """The innermost line of the program itself that is running, or else of a library."""
    frames = list(_outer_frames())
    frame = next((frame for frame in frames if not _is_library(frame)), frames[0])
    return f"{frame.f_code.co_filename.replace(os.getcwd() + os.sep, '', 1)}:{frame.f_lineno}"


class Made:
    """A function that a map or a transform has returned."""

    def __init__(self, kind: str, body: Any) -> None:
        while isinstance(body, functools.partial):
            body = body.func
        self.kind, self.body = kind, body
        self.name = str(getattr(body, "__name__", type(body).__name__))
        self.site = site()
        self.by_library = _is_library(next(_outer_frames()))
        #: What its body was seen to use. Only the calls that trace it show that.
        self.uses: dict[tuple[str, str, str | None], None] = {}


class _Watched:
    """Passes for a function in every way, but hands its calls to another."""

    __slots__ = ("__weakref__", "_call", "_real")

    def __init__(self, real: Any, call: Callable[..., Any]) -> None:
        object.__setattr__(self, "_real", real)
        object.__setattr__(self, "_call", call)

    def __call__(*args: Any, **kwargs: Any) -> Any:  # the function may have a keyword `self`
        return args[0]._call(args[0]._real, args[1:], kwargs)

    def __getattribute__(self, name: str) -> Any:
        if name in ("_call", "_real", "__call__", "__reduce_ex__"):
            return object.__getattribute__(self, name)
        value = getattr(self._real, name)
        return _watch_compiled(value, self._call) if name in ("lower", "compile") else value

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._real, name, value)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        binds = instance is not None and hasattr(type(self._real), "__get__")
        return MethodType(self, instance) if binds else self

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._real

    def __hash__(self) -> int:
        return hash(self._real)

    def __reduce_ex__(self, protocol: Any) -> Any:
        name = getattr(self, "__qualname__", "")
        is_a_global = getattr(sys.modules.get(self.__module__), name, None) is self
        if is_a_global:  # as after `@jax.jit`; pickle then stores only the name
            return name
        # It has to load as the real function, also without this file: as `[real][0]`.
        return operator.getitem, ([self._real], 0)


def _watch_compiled(step: Any, call: Callable[..., Any]) -> Any:
    """`lower` leads to `compile`, and that to a function whose calls count too."""

    def run_step(real: Any, args: Any, kwargs: Any) -> Any:
        return _Watched(real(*args, **kwargs), call)

    return _Watched(step, run_step)


class Hook:
    """Hands a program watched makers, such as `jax.pmap`, as it looks them up.

    It changes the class of their modules and none of their contents, so JAX itself, and whatever
    else patches JAX, still sees the real ones. It imports no JAX.
    """

    def __init__(self, observer: Any, makers: Sequence[str], noted: Sequence[str] = ()) -> None:
        """The observer is like a `Recorder`. Its `call` makes each call of what the `makers`
        return, and its `note` hears of each call of the `noted` functions."""
        self._observer = observer
        self._calls = {path: functools.partial(self._note, path) for path in noted}
        for path in makers:
            self._calls[path] = functools.partial(self._make, path.rpartition(".")[2])
        self._modules = {path.rpartition(".")[0] for path in self._calls}
        self._watched: dict[str, Any] = {}

    def start(self) -> None:
        sys.meta_path.insert(0, self)
        for name in self._modules & sys.modules.keys():
            self._watch_module(sys.modules[name])

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :] if name in self._modules else []
        spec = next(filter(None, (finder.find_spec(name, path) for finder in later)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self._watch_module)  # type: ignore[assignment]
        return spec

    def _watch_module(self, module: ModuleType, name: str | None = None) -> None:
        prefix, watch = f"{name or module.__name__}.", self._watch

        class Watching(type(module)):  # type: ignore[misc]
            def __getattribute__(self, name: str) -> Any:
                return watch(prefix + name, super().__getattribute__(name))

        module.__class__ = Watching

    def _watch(self, path: str, real: Any) -> Any:
        if path not in self._calls or _is_machinery(sys._getframe(2)):
            return real
        if isinstance(real, (_Watched, type)) or not callable(real):
            return real
        if self._watched.get(path) != real:
            self._watched[path] = _Watched(real, self._calls[path])
        return self._watched[path]

    def _note(self, path: str, real: Any, args: Any, kwargs: Any) -> Any:
        self._observer.note(path)
        return real(*args, **kwargs)

    def _make(self, kind: str, maker: Any, args: Any, kwargs: Any) -> Any:
        body = args[0] if args else kwargs.get("fun", kwargs.get("f"))
        call = functools.partial(self._observer.call, Made(kind, body))
        if kind == "vjp" and args:  # which makes and calls at once
            return call(functools.partial(maker, body), args[1:], kwargs)
        result = maker(*args, **kwargs)
        return _Watched(result, call) if body and callable(result) else result


class _Loader:
    def __init__(self, loader: Any, on_load: Callable[..., None]) -> None:
        self._loader, self._on_load = loader, on_load

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__name__
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._on_load(sys.modules[name], name)


# Reading values

#: An array with more elements is kept as a sample, a sketch and summary figures.
WHOLE, SAMPLE, SKETCH = 2048, 256, 256
#: So many elements are worked on at a time.
_PIECE = 1 << 20


def leaves(tree: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Each leaf with its path. A list counts as a tuple, and any mapping as a dict."""
    parts = sys.modules["jax"].tree_util.tree_flatten(tree, lambda node: node is not tree)[0]
    if isinstance(tree, functools.partial) or type(tree).__name__ == "VJP":
        return  # what a pullback holds is JAX's own business
    if len(parts) == 1 and parts[0] is tree:
        yield path, tree
    elif isinstance(tree, Mapping):
        for key in sorted(tree, key=repr):
            yield from leaves(tree[key], f"{path}[{key!r}]")
    else:
        for step, part in zip(_steps(tree, parts), parts):
            yield from leaves(part, path + step)


def _steps(node: Any, parts: list[Any]) -> list[str]:
    fields = getattr(node, "_fields", None) or getattr(node, "__dataclass_fields__", ())
    fields = [name for name in fields if any(getattr(node, name, node) is part for part in parts)]
    if len(fields) == len(parts) and all(getattr(node, f) is p for f, p in zip(fields, parts)):
        return [f".{name}" for name in fields]
    return [f"[{number}]" for number in range(len(parts))]


def is_traced(leaf: Any) -> bool:
    return isinstance(leaf, sys.modules["jax"].core.Tracer)


def as_array(leaf: Any) -> Any:
    """None for what holds no numbers, such as a static argument."""
    jax = sys.modules["jax"]
    if isinstance(leaf, (bool, int, float, complex, np.generic, np.ndarray)):
        leaf = np.asarray(leaf)
        is_text = leaf.dtype.kind in "OSUMm" or leaf.dtype.fields is not None
        return (
            None if is_text else leaf.astype(jax.dtypes.canonicalize_dtype(leaf.dtype), copy=False)
        )
    if not any(hasattr(type(leaf), name) for name in ("block_until_ready", "local_shards")):
        return None
    return jax.random.key_data(leaf) if str(leaf.dtype).startswith("key") else leaf


def _shards(array: Any) -> Iterator[tuple[list[int], np.ndarray]]:
    """Each distinct part that this process holds, with the index of its first element."""
    if "ShardedDeviceArray" in type(array).__name__:
        parts = list(zip(array.indices, array.device_buffers))
    elif hasattr(array, "addressable_shards") or hasattr(array, "local_shards"):
        shards = getattr(array, "addressable_shards", None) or array.local_shards
        parts = [(shard.index, shard.data) for shard in shards]
    else:
        parts = [((), array)]
    seen = []
    for index, buffer in parts:
        index = index if isinstance(index, tuple) else (index,)
        index += (slice(None),) * (len(array.shape) - len(index))
        ranges = [
            range(n)[at] if isinstance(at, slice) else [at] for at, n in zip(index, array.shape)
        ]
        start = [each[0] if each else 0 for each in ranges]
        if start not in seen:
            seen.append(start)
            yield start, _on_host(buffer).reshape([len(each) for each in ranges])


def _on_host(buffer: Any) -> np.ndarray:
    values = np.asarray(buffer)
    # An old JAX would keep this for good, which doubles the memory.
    with contextlib.suppress(AttributeError, TypeError):
        buffer._npy_value = None
    return values


def _pieces(start: list[int], part: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
    if part.size <= _PIECE:
        yield start, part
        return
    dim = next(dim for dim, size in enumerate(part.shape) if size > 1)
    first, second = np.array_split(part, 2, dim)
    yield from _pieces(start, first)
    yield from _pieces([at + first.shape[dim] * (d == dim) for d, at in enumerate(start)], second)


def _scrambled(numbers: np.ndarray) -> np.ndarray:
    """Pseudo-random 32-bit numbers that no release of NumPy can change."""
    mixed = numbers.astype(np.uint32) + np.uint32(1)
    for _ in range(2):
        mixed = mixed * np.uint32(2654435761)
        mixed ^= mixed >> np.uint32(15)
    return mixed.astype(np.int64)


def sample_positions(size: int) -> np.ndarray:
    """Of the flattened array: one in each of its equal stretches."""
    if size <= WHOLE:
        return np.arange(size)
    numbers = np.arange(SAMPLE, dtype=np.int64)
    return numbers * size // SAMPLE + _scrambled(numbers) % (size // SAMPLE)


def _sketch(start: list[int], piece: np.ndarray, kept: int, length: int) -> np.ndarray:
    """Sums in which every element has a share, so that a change of any one shows.

    Random signs keep rounding errors from adding up. Sum `k` is of the elements whose index along
    the kept dimension is `k`, modulo the length.
    """
    for dim in reversed(range(piece.ndim)):
        index = np.arange(start[dim], start[dim] + piece.shape[dim]) + (dim << 28)
        signs = (1 - 2 * (_scrambled(index) & 1)).astype(piece.dtype)
        is_summed = dim != kept  # the kept one is the last by then
        piece = np.tensordot(piece, signs, (dim, 0)) if is_summed else piece * signs
    before = start[kept] % length
    return np.pad(piece, (before, -(before + len(piece)) % length)).reshape(-1, length).sum(0)


def _encode(values: np.ndarray) -> dict[str, str]:
    values = values.astype(values.dtype.newbyteorder("<"))
    return {"type": values.dtype.str, "base64": base64.b64encode(values.tobytes()).decode()}


def describe(array: Any) -> dict[str, Any]:
    """What is stored of an array. It reads one shard at a time."""
    dtype, shape = np.dtype(array.dtype), tuple(map(int, array.shape))
    # NumPy itself has no bfloat16 and its kin.
    stored = dtype if dtype.type.__module__ == "numpy" else np.dtype("float32")
    size = int(np.prod(shape, dtype=np.int64))
    entry: dict[str, Any] = {"dtype": dtype.name, "shape": list(shape)}
    if size > WHOLE:
        return {**entry, **_describe_large(array, shape, stored, sample_positions(size))}
    whole = np.zeros(shape, stored)
    for start, part in _shards(array) if size else ():
        whole[tuple(slice(at, at + n) for at, n in zip(start, part.shape))] = part.astype(stored)
    return {**entry, "sample": _encode(whole)}


def _describe_large(array: Any, shape: Any, stored: Any, positions: np.ndarray) -> dict[str, Any]:
    wide = {"f": np.float64, "c": np.complex128}.get(stored.kind, np.int64)
    indices, kept = np.transpose(np.unravel_index(positions, shape)), int(np.argmax(shape))
    sample, sketch = np.zeros(SAMPLE, stored), np.zeros(min(SKETCH, shape[kept]), wide)
    least, most, not_finite = np.inf, -np.inf, np.zeros(3, np.int64)
    for shard in _shards(array):
        for start, piece in _pieces(*shard):
            within = indices - start
            inside = ((within >= 0) & (within < piece.shape)).all(1)
            sample[inside] = piece[tuple(within[inside].T)].astype(stored)
            piece = piece.astype(wide)
            finite = np.isfinite(piece)
            if not finite.all():
                odd = piece[~finite]
                not_finite += [np.isnan(odd).sum(), (odd == np.inf).sum(), (odd == -np.inf).sum()]
                piece[~finite] = 0
            least, most = min(least, piece.real.min()), max(most, piece.real.max())
            sketch += _sketch(start, piece, kept, len(sketch))
    return {
        "sample": _encode(sample),
        "sketch": _encode(sketch),
        "range": _encode(np.array([least, most], np.float64)),
        "not_finite": _encode(not_finite),
    }


# Writing the recording


class Recorder:
    """Writes each call as it ends, so that a crash loses nothing."""

    def __init__(self, file: str, limit: int | None) -> None:
        self._file = open(file, "w", encoding="utf-8")  # noqa: SIM115
        self._limit, self._count, self._process = limit, 0, os.getpid()
        self._lock, self._thread = threading.RLock(), threading.local()
        self._value_numbers: dict[bytes, int] = {}
        self._read_before: dict[int, tuple[Any, int]] = {}
        self._uses_between: dict[tuple[str, str, str | None], None] = {}
        self._write(format=FORMAT, version=VERSION, maps=MAPS)

    def run(self, program: Callable[[], Any]) -> None:
        try:
            program()
        except BaseException as error:
            has_failed = not isinstance(error, SystemExit) or error.code not in (None, 0)
            self._end("failed" if has_failed else "finished", _traceback(error) * has_failed)
            raise
        self._end("finished")

    def note(self, name: str, gradient: str | None = None) -> None:
        running = self._running()
        (running[0].uses if running else self._uses_between)[name, site(), gradient] = None

    def call(self, made: Made, function: Any, args: Any, kwargs: Any) -> Any:
        running = self._running()
        if running and made.kind not in TRANSFORMS:
            gradients = [outer.site for outer in running if outer.kind in GRADIENTS]
            self.note(made.kind, gradients[-1] if gradients else None)
        is_outermost = not running and os.getpid() == self._process
        # Read now, since a donated input is gone afterwards. Transforms donate nothing.
        inputs = (
            self._inputs(args, kwargs) if is_outermost and made.kind not in TRANSFORMS else None
        )
        running.append(made)
        try:
            result = function(*args, **kwargs)
        finally:
            running.pop()
        if not is_outermost:
            return result
        holds_map = any(name in (*MAPS, "jit") for name, _, _ in made.uses)
        if made.kind in TRANSFORMS and holds_map:
            inputs = self._inputs(args, kwargs)
        results = None if inputs is None else self._values([("result", result)])
        if results is None:
            self._uses_between.update(made.uses)
            return result
        self._write_call(made, inputs, results)
        if made.kind == "vjp" and isinstance(function, functools.partial) and function.args:
            return (result[0], self._watched_pullback(made, result[1]), *result[2:])
        return result

    def _watched_pullback(self, made: Made, pullback: Any) -> Any:
        def pull_back(real: Any, *cotangents: Any) -> Any:
            return self.call(made, lambda *args: real(*args), cotangents, {})

        return sys.modules["jax"].tree_util.Partial(pull_back, pullback)

    def _running(self) -> list[Made]:
        return vars(self._thread).setdefault("running", [])

    def _inputs(self, args: Any, kwargs: Any) -> list[tuple[str, int]] | None:
        return self._values([("args", args), ("kwargs", kwargs)])

    def _values(self, trees: list[tuple[str, Any]]) -> list[tuple[str, int]] | None:
        """Each leaf's path and the number of its value; None under a trace."""
        found = [pair for path, tree in trees for pair in leaves(tree, path)]
        if any(is_traced(leaf) for _, leaf in found):
            return None
        arrays = [(path, as_array(leaf)) for path, leaf in found]
        if any(is_traced(array) for _, array in arrays):
            return None
        return [(path, self._number(array)) for path, array in arrays if array is not None]

    def _number(self, array: Any) -> int:
        """One call's results are the next one's inputs, and are read and stored once."""
        key = id(array)
        if key in self._read_before:
            return self._read_before[key][1]
        entry = describe(array)
        digest = hashlib.sha256(json.dumps(entry).encode()).digest()
        with self._lock:
            if digest not in self._value_numbers:
                self._value_numbers[digest] = len(self._value_numbers)
                self._write(value=self._value_numbers[digest], **entry)
        if not isinstance(array, np.ndarray):  # which could be changed in place
            with contextlib.suppress(TypeError):
                alive = weakref.ref(array, lambda _: self._read_before.pop(key, None))
                self._read_before[key] = alive, self._value_numbers[digest]
        return self._value_numbers[digest]

    def _write_call(self, made: Made, inputs: Any, results: Any) -> None:
        with self._lock:
            if not self._count:
                jax = sys.modules["jax"]
                devices = jax.local_devices()
                self._write(jax=jax.__version__, platform=devices[0].platform, devices=len(devices))
            self._count += 1
            self._write(
                call=self._count,
                kind=made.kind,
                function=made.name,
                made_at=made.site,
                called_at=site(),
                by_library=made.by_library,
                main_thread=threading.current_thread() is threading.main_thread(),
                inputs=inputs,
                results=results,
                uses=list(made.uses),
                uses_before=list(self._uses_between),
            )
            self._uses_between.clear()
            if self._count == self._limit:
                self._end("stopped")
                stop_at_once(0)

    def _end(self, how: str, error: str = "") -> None:
        if os.getpid() == self._process:
            self._write(end=how, error=error)

    def _write(self, **entry: Any) -> None:
        with self._lock:
            self._file.write(json.dumps(entry) + "\n")
            self._file.flush()


def _traceback(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    shown = [
        frame for frame in frames if frame.filename != __file__ and "runpy" not in frame.filename
    ]
    return "".join(
        traceback.format_list(shown) + traceback.format_exception_only(type(error), error)
    )


def stop_at_once(status: int) -> None:
    """An exception could be caught, or make the program save a checkpoint on its way out."""
    for child in multiprocessing.active_children():
        child.terminate()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


class _CpuDevices:
    """Sets the flag as JAX is imported, since scripts overwrite XLA_FLAGS before that."""

    def __init__(self, count: int) -> None:
        self._flag = f"--xla_force_host_platform_device_count={count}"
        os.environ.update(JAX_PLATFORMS="cpu", JAX_PLATFORM_NAME="cpu")
        flags = os.environ.get("XLA_FLAGS", "").split()
        os.environ["XLA_FLAGS"] = " ".join(f for f in flags if "platform_device_count" not in f)

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        flags = os.environ.get("XLA_FLAGS", "")
        if name == "jax" and "platform_device_count" not in flags:
            os.environ["XLA_FLAGS"] = f"{self._flag} {flags}"


def _run_program(command: list[str], is_module: bool) -> None:
    sys.argv = command
    if is_module:
        sys.path[0] = os.getcwd()
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(os.path.realpath(command[0]))
        runpy.run_path(os.path.abspath(command[0]), run_name="__main__")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    add = parser.add_argument
    add("--output", metavar="FILE", required=True, help="the recording to write")
    add("--devices", metavar="N", type=int, help="run on N virtual CPU devices")
    add("--calls", metavar="N", type=int, help="stop after N calls")
    add("-m", dest="is_module", action="store_true", help="run a module instead of a script")
    add("command", nargs=argparse.REMAINDER, help="the script or module, and its arguments")
    arguments = parser.parse_args()
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command or not (arguments.is_module or os.path.exists(command[0])):
        parser.error("give a script that exists, or -m and a module")
    if arguments.devices:
        sys.meta_path.insert(0, _CpuDevices(arguments.devices))
    recorder = Recorder(arguments.output, arguments.calls)
    Hook(recorder, MAKERS).start()
    recorder.run(functools.partial(_run_program, command, arguments.is_module))


if __name__ == "__main__":
    main()
