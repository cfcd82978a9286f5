"""`mapped.lower(...)` and its `.compile()`: JAX's stages, seen through the user's signature."""

from typing import Any

import jax
from packaging.version import Version

from ... import _jax
from ..._errors import KeywordError
from ..._settings import settings
from . import donation
from .call import Arguments, Call
from .executable import Executable, Loaded

#: Before, `input_shardings` held the positional arguments alone.
_KEYWORDS_LISTED_FROM = Version("0.3.22")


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
        arguments = self._executable.plan.arguments
        avals = [_jax.ShapedArray(x.shape, x.dtype) for x in arguments.avals]
        return arguments.tree.unflatten(avals), {}

    @property
    def donate_argnums(self) -> tuple[int, ...]:
        return tuple(leaf for leaf, gives in enumerate(self._executable.plan.donated) if gives)


class Lowered(_Stage):
    __class__ = jax.stages.Lowered  # type: ignore[assignment]  # for isinstance

    def __init__(self, call: Call, executable: Executable) -> None:
        super().__init__(executable.lower(call.leaves), executable)
        self._signature = call.without_values()

    def as_text(self, dialect: str | None = None, **options: Any) -> str:
        return self._stage.as_text(_successor(dialect), **options)

    def compiler_ir(self, dialect: str | None = None) -> Any:
        return self._stage.compiler_ir(_successor(dialect))

    def compile(self, *args: Any, **kwargs: Any) -> "Compiled":
        return Compiled(self._stage.compile(*args, **kwargs), self._executable, self._signature)


class Compiled(_Stage):
    """Takes the arguments it was lowered for, without the static ones."""

    __class__ = jax.stages.Compiled  # type: ignore[assignment]  # for isinstance

    def __init__(self, stage: Any, executable: Executable, signature: Call) -> None:
        super().__init__(stage, executable)
        self._signature = signature
        self._loaded: Loaded | None = None

    @property
    def input_shardings(self) -> Any:
        shardings = self._executable.argument_shardings(self._stage)
        return shardings if settings.is_before(_KEYWORDS_LISTED_FROM) else (shardings, {})

    def compiler_ir(self) -> Any:
        return self._stage.runtime_executable().hlo_modules()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call = self._checked_call(args, kwargs)
        donation.raise_if_gone(call)
        self._loaded = self._loaded or self._executable.load(self._stage)
        with jax.disable_jit(False):  # the old compiled objects ran regardless
            result, _ = self._executable.run(call, self._loaded)
        return result

    def _checked_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        lowered = self._signature
        keywords = [slot for slot in lowered.arguments.dynamic_slots if isinstance(slot, str)]
        if sorted(kwargs) != keywords:
            raise KeywordError(
                f"{lowered.title} was compiled for the keyword arguments {keywords}, but got "
                f"{sorted(kwargs)}."
            )
        call = lowered.with_values(Arguments.of(args, kwargs).dynamic)
        if call.tree != lowered.tree:
            raise TypeError(
                f"{lowered.title} was compiled for {lowered.tree}, but got {call.tree}."
            )
        for leaf, (wanted, given) in enumerate(zip(lowered.types(), call.types())):
            if wanted[:2] != given[:2]:
                raise TypeError(
                    f"{lowered.title} was compiled for {call.path(leaf)} of shape {wanted[0]} "
                    f"and dtype {wanted[1]}, but got {given[0]} and {given[1]}. Lower it again."
                )
        if any(isinstance(x, _jax.Tracer) for x in call.leaves):
            raise TypeError(f"A compiled {lowered.title} cannot be transformed; use the original.")
        return call


def _successor(dialect: str | None) -> str | None:
    return "stablehlo" if dialect == "mhlo" else dialect
