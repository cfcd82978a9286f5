"""`mapped.lower(...)` and its `.compile()`: JAX's stages, seen through the user's signature."""

from typing import Any

import jax

from .. import _seam
from .._errors import KeywordError
from . import donation, hosts, placement
from .executable import Executable
from .request import Arguments, Request


class _Stage:
    """Whatever is not defined here, such as `cost_analysis`, is that of JAX's own stage."""

    def __init__(self, stage: Any, executable: Executable) -> None:
        self._stage, self._executable = stage, executable

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stage, name)

    @property
    def in_tree(self) -> Any:
        return jax.tree.structure(self.in_avals)

    @property
    def in_avals(self) -> Any:
        avals = [_seam.ShapedArray(x.shape, x.dtype) for x in self._executable.program.in_avals]
        return self._executable.tree.unflatten(avals), {}

    @property
    def donate_argnums(self) -> tuple[int, ...]:
        return tuple(leaf for leaf, gives in enumerate(self._executable.donated) if gives)


class Lowered(_Stage):
    __class__ = jax.stages.Lowered  # type: ignore[assignment]  # for isinstance

    def __init__(self, request: Request, executable: Executable) -> None:
        super().__init__(executable.lower(request.leaves), executable)
        self._signature = request.without_values()

    def as_text(self, dialect: str | None = None, **options: Any) -> str:
        return self._stage.as_text(_successor(dialect), **options)

    def compiler_ir(self, dialect: str | None = None) -> Any:
        return self._stage.compiler_ir(_successor(dialect))

    def compile(self, *args: Any, **kwargs: Any) -> "Compiled":
        return Compiled(self._stage.compile(*args, **kwargs), self._executable, self._signature)


class Compiled(_Stage):
    """Takes the arguments it was lowered for, without the static ones."""

    __class__ = jax.stages.Compiled  # type: ignore[assignment]  # for isinstance

    def __init__(self, stage: Any, executable: Executable, signature: Request) -> None:
        super().__init__(stage, executable)
        self._signature = signature
        self._ready: tuple[Any, list[Any]] | None = None

    @property
    def input_shardings(self) -> Any:
        args, kwargs = self._stage.input_shardings
        return args[bool(self._executable.program.constants.lifted) :], kwargs

    def compiler_ir(self) -> Any:
        return self._stage.runtime_executable().hlo_modules()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        executable, request = self._executable, self._request(args, kwargs)
        self._ready = self._ready or executable.with_constants(self._stage)
        donation.raise_if_gone(request)
        placed = executable.place(request.leaves)
        if executable.undeclared:
            chosen = jax.tree.leaves(self.input_shardings, is_leaf=lambda node: node is None)
            for leaf in executable.undeclared if len(chosen) == len(placed) else ():
                if chosen[leaf] is not None:
                    placed[leaf] = placement.place(placed[leaf], chosen[leaf], True)
        donation.separate_twins(placed, executable.donated)
        result = executable.call_compiled(self._ready, placed)
        executable.note_donation(request.leaves)
        return hosts.deliver(result, request)

    def _request(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Request:
        lowered = self._signature
        keywords = [slot for slot in lowered.arguments.dynamic_slots if isinstance(slot, str)]
        if sorted(kwargs) != keywords:
            raise KeywordError(
                f"{lowered.title} was compiled for the keyword arguments {keywords}, but got "
                f"{sorted(kwargs)}."
            )
        request = lowered.with_values(Arguments.of(args, kwargs).dynamic)
        if request.tree != lowered.tree:
            raise TypeError(
                f"{lowered.title} was compiled for {lowered.tree}, but got {request.tree}."
            )
        for leaf, (wanted, given) in enumerate(zip(lowered.types(), request.types())):
            if wanted[:2] != given[:2]:
                raise TypeError(
                    f"{lowered.title} was compiled for {request.path(leaf)} of shape {wanted[0]} "
                    f"and dtype {wanted[1]}, but got {given[0]} and {given[1]}. Lower it again."
                )
        if any(isinstance(x, _seam.Tracer) for x in request.leaves):
            raise TypeError(f"A compiled {lowered.title} cannot be transformed; use the original.")
        return request


def _successor(dialect: str | None) -> str | None:
    return "stablehlo" if dialect == "mhlo" else dialect
