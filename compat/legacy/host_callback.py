"""`jax.experimental.host_callback`, on the callbacks that replaced it."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental import io_callback

from .._jax import running_device_id
from ._tap import device_with_id, tap

__all__ = [
    "CallbackException",
    "barrier_wait",
    "call",
    "id_print",
    "id_tap",
    "stop_outfeed_receiver",
]


class CallbackException(jax.errors.JaxRuntimeError):
    """What `barrier_wait` raises if a callback that it waited for has failed."""


def call(
    callback_func: Callable,
    arg: Any,
    *,
    result_shape: Any = None,
    call_with_device: bool = False,
    device_index: int = 0,
) -> Any:
    """Run `callback_func(arg)` on the host. `result_shape` gives the result's shapes and dtypes."""
    shapes = jax.eval_shape(lambda result: result, result_shape)

    def on_host(arg: Any, number: Any) -> Any:
        device = {"device": device_with_id(number)} if call_with_device else {}
        result = callback_func(jax.tree.map(np.asarray, arg), **device)
        return result if jax.tree.leaves(shapes) else shapes

    number = _device_id(device_index) if call_with_device else None
    if jax.tree.leaves(shapes):
        return io_callback(on_host, shapes, arg, number)
    jax.debug.callback(on_host, arg, number)  # which, unlike the other, may be in a mapped `cond`
    return shapes


def id_tap(
    tap_func: Callable,
    arg: Any,
    *,
    result: Any = None,
    tap_with_device: bool = False,
    device_index: int = 0,
) -> Any:
    """Run `tap_func(arg, transforms)` on the host, and return `result`, or else `arg`."""
    tap(tap_func, arg, _device_id(device_index) if tap_with_device else None)
    return arg if result is None else result


def id_print(
    arg: Any,
    *,
    result: Any = None,
    tap_with_device: bool = False,
    device_index: int = 0,
    output_stream: Any = None,
    threshold: int | None = None,
    **labels: Any,
) -> Any:
    """`id_tap` with a function that prints the labels and then the value."""

    def show(value: Any, transforms: tuple, **device: Any) -> None:
        heading = {**labels, **device}
        if transforms:
            heading["transforms"] = transforms
        if heading:
            print(*(f"{key}: {heading[key]}" for key in sorted(heading)), file=output_stream)
        with np.printoptions(threshold=threshold):
            print(_as_text(value), file=output_stream)

    return id_tap(
        show, arg, result=result, tap_with_device=tap_with_device, device_index=device_index
    )


def barrier_wait(logging_name: str | None = None) -> None:
    """Wait for the callbacks of every computation that has started."""
    try:
        jax.effects_barrier()
    except jax.errors.JaxRuntimeError as error:
        raise CallbackException(f"A callback failed: {error}") from error


def stop_outfeed_receiver() -> None:
    """There is no receiver any more, so this only waits for the callbacks."""
    barrier_wait()


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        items = " ".join(f"{key}={_as_text(value[key])}" for key in sorted(value))
        return f"{{ {items} }}"
    if isinstance(value, tuple | list):
        items = " ".join(map(_as_text, value))
        return f"( {items} )" if isinstance(value, tuple) else f"[ {items} ]"
    return str(value)


def _device_id(device_index: int) -> Any:
    """That of the device which runs this code in a map, and otherwise of the one asked for."""
    return running_device_id(jax.local_devices()[device_index].id)
