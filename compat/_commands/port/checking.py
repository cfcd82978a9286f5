"""Holds what a port gives against what the shim gave, and times the two."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax

from ..._engine.arrays import GlobalDeviceArray
from ..verify.closeness import fixed_gap, unit_of
from ..verify.recorder.arrays import as_array, leaves, on_host

#: Each is timed at least so often, and then until the seconds are spent or the most are done.
_FEWEST_ROUNDS, _MOST_ROUNDS, _SECONDS = 3, 500, 1.0
_ROUNDS_ACROSS_HOSTS = 20

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def copied(arguments: Arguments) -> Arguments:
    """A call may donate its inputs."""

    def copy(x: Any) -> Any:
        if isinstance(x, GlobalDeviceArray):
            return GlobalDeviceArray.from_array(copy(x.array))
        return jax.block_until_ready(jax.numpy.copy(x)) if isinstance(x, jax.Array) else x

    return jax.tree.map(copy, arguments)


def with_plain_arrays(arguments: Arguments) -> Arguments:
    return jax.tree.map(lambda x: x.array if isinstance(x, GlobalDeviceArray) else x, arguments)


def values_of(tree: Any, root: str) -> dict[str, Any]:
    arrays = ((path, as_array(leaf)) for path, leaf in leaves(tree, root))
    return {path: on_host(x) for path, x in arrays if x is not None}


def difference(shim: Any, port: Any, arguments: Arguments) -> str | None:
    """In words. The tolerances are the fixed ones of `verify`."""
    wanted, got = values_of(shim, "result"), values_of(port, "result")
    if wanted.keys() != got.keys():
        return "its port differs: its results have another structure"
    sources = (as_array(x) for x in jax.tree.leaves(arguments))
    unit = max((unit_of(x.dtype) for x in sources if x is not None), default=0)
    for path, value in wanted.items():
        found = fixed_gap(value, got[path], unit)
        if found.excess > 1:
            return (
                f"its port differs: {path} {found.where} is {found.new}, and jax-compat's is "
                f"{found.old}"
            )
    return None


def median_seconds(
    functions: Sequence[Callable[..., Any]], given: Sequence[Arguments]
) -> list[float]:
    """Of each function on its arguments. They take turns, so that other load slows all alike."""
    times: list[list[float]] = [[] for _ in functions]
    is_alone = jax.process_count() == 1
    deadline = time.perf_counter() + _SECONDS
    # All processes must make the same calls, so no clock may decide for them.
    for number in range(_MOST_ROUNDS if is_alone else _ROUNDS_ACROSS_HOSTS):
        if is_alone and number >= _FEWEST_ROUNDS and time.perf_counter() > deadline:
            break
        turns = list(zip(functions, given, times))
        for function, arguments, taken in reversed(turns) if number % 2 else turns:
            args, kwargs = copied(arguments)
            started = time.perf_counter()
            jax.block_until_ready(function(*args, **kwargs))
            taken.append(time.perf_counter() - started)
    return list(map(statistics.median, times))
