"""Random draws."""

import contextlib
import functools
import inspect
import os
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, random

from ..._catalog.changes.random import SAMPLER_MODES
from ..._jax import MissingInternalError, samplers, update_option
from ..._settings import NEW_RANDOM_STREAM_FROM, RANDOM_STREAM_OPTION, settings
from .. import usage
from ..patcher import UNCHANGED, Patcher, wrapping
from . import old_samplers


def choose_stream(patcher: Patcher) -> None:
    if RANDOM_STREAM_OPTION not in jax.config.values:
        warnings.warn(
            f"JAX {jax.__version__} has no option {RANDOM_STREAM_OPTION}, so seeds give other "
            f"numbers than under JAX {settings.old_version}. For those, install an older JAX.",
            stacklevel=1,
        )
        return
    wanted = not settings.is_before(NEW_RANDOM_STREAM_FROM)
    # Also if the variable agrees: `port` must learn of the draws, as its result may run without it.
    is_set = RANDOM_STREAM_OPTION.upper() in os.environ
    if not is_set or jax.config.values[RANDOM_STREAM_OPTION] == wanted:
        _set_option(patcher, RANDOM_STREAM_OPTION, wanted)


def pin_sampler_modes(patcher: Patcher) -> None:
    for name, value in SAMPLER_MODES.items():
        if jax.config.values.get(name, value) != value and name.upper() not in os.environ:
            _set_option(patcher, name, value)


def _set_option(patcher: Patcher, name: str, value: Any) -> None:
    patcher.on_undo(update_option, name, jax.config.values[name])
    update_option(name, value)

    def draw(today: Callable, /, *args: Any, **kwargs: Any) -> Any:
        if jax.config.values[name] == value:  # unless the program has chosen otherwise
            patcher.record()
        return today(*args, **kwargs)

    if usage.is_recorded():  # only a report and `port` need to see the seeds and the draws
        patcher.replace(draw, *((random, each) for each in vars(random) if _takes_key(each)))


def _takes_key(name: str) -> bool:
    function = getattr(random, name)
    is_function = inspect.isfunction(function)
    return is_function and not {"key", "seed"}.isdisjoint(inspect.signature(function).parameters)


@contextlib.contextmanager
def _or_refuse(patcher: Patcher) -> Iterator[None]:
    """If JAX has renamed an inner step, the samplers that use it raise an error."""
    try:
        yield
    except MissingInternalError as error:
        message = f"{error} To draw today's numbers, turn off the patch {patcher.patch.id}."

        def refuse(*args: Any, **kwargs: Any) -> NoReturn:
            raise MissingInternalError(message)

        patcher.replace(refuse)


#: While JAX's uniform sampler is traced: the widths of the random bits that it has asked for.
_widths: ContextVar[list[int] | None] = ContextVar("widths", default=None)


@contextlib.contextmanager
def _making_floats(dtype: Any) -> Iterator[None]:
    asked: list[int] = []
    token = _widths.set(asked)
    try:
        yield
    finally:
        _widths.reset(token)
    if dtype == jnp.bfloat16 and not asked:
        raise MissingInternalError(
            f"jax-compat cannot restore the old bfloat16 draws, as JAX {jax.__version__} makes "
            "them in a new way. To draw today's numbers, turn off the patch bfloat16-draws."
        )


def bfloat16_from_16_bits(patcher: Patcher) -> None:
    def bits(today: Callable, key: Any, bit_width: int, *args: Any, **kwargs: Any) -> Any:
        if (asked := _widths.get()) is not None:
            asked.append(bit_width)
        if asked is None or bit_width != 8:
            return today(key, bit_width, *args, **kwargs)
        patcher.record()
        return (today(key, 16, *args, **kwargs) >> 8).astype(np.uint8)

    with _or_refuse(patcher):
        module, name = samplers.place_of(samplers.UNIFORM)
        patcher.replace(bits, samplers.place_of(samplers.RANDOM_BITS))
        patcher.set(module, name, samplers.traced_within(_making_floats, getattr(module, name)))


def scale_after_drawing(patcher: Patcher) -> None:
    def scaled(today: Callable, key: Any, shape: Any, dtype: Any, scale: Any, **kwargs: Any) -> Any:
        patcher.record()
        return random.normal(key, shape, dtype, **kwargs) * scale

    with _or_refuse(patcher):
        patcher.replace(scaled, samplers.place_of(samplers.SCALED_NORMAL))


def gamma_boost(patcher: Patcher) -> None:
    def one_gamma(today: Callable, key: Any, alpha: Any, log_space: bool) -> Any:
        # Marsaglia and Tsang (2000), section 6: gamma(a) = gamma(a + 1) * u ** (1 / a).
        patcher.record()
        is_small = alpha < 1
        sample = today(key, jnp.where(is_small, alpha + 1, alpha), log_space)
        u = random.uniform(random.split(key)[1], (), alpha.dtype)
        if log_space:
            return sample + jnp.where(is_small, jnp.log(u) * (1 / alpha), 0)
        sample *= jnp.where(is_small, u ** (1 / alpha), 1)
        return jnp.where(sample == 0, jnp.finfo(alpha.dtype).tiny, sample)

    with _or_refuse(patcher):
        patcher.replace(one_gamma, samplers.place_of(samplers.ONE_GAMMA))


def ratios_of_gammas(patcher: Patcher) -> None:
    def beta(
        today: Callable, key: Any, a: Any, b: Any, shape: Any = None, dtype: Any = float
    ) -> Any:
        return old_samplers.beta(key, a, b, _shape(shape, a, b), _dtype(dtype))

    def dirichlet(
        today: Callable, key: Any, alpha: Any, shape: Any = None, dtype: Any = float
    ) -> Any:
        if np.ndim(alpha) == 0:
            return UNCHANGED
        *batch, classes = np.shape(alpha)
        shape = (*(batch if shape is None else shape), classes)
        return old_samplers.dirichlet(key, alpha, shape, _dtype(dtype))

    patcher.wrap(beta, "jax.random.beta")
    patcher.wrap(dirichlet, "jax.random.dirichlet")


@wrapping
def t_from_one_key(
    today: Callable, key: Any, df: Any, shape: Any = None, dtype: Any = float
) -> Any:
    return old_samplers.t(key, df, _shape(shape, df), _dtype(dtype))


@wrapping
def poisson_keeps_last(
    today: Callable, key: Any, lam: Any, shape: Any = None, dtype: Any = int
) -> Any:
    return old_samplers.poisson(key, lam, _shape(shape, lam), _dtype(dtype, int))


@wrapping
def logistic_from_epsilon(today: Callable, key: Any, shape: Any = (), dtype: Any = float) -> Any:
    return old_samplers.logistic(key, _shape(shape), _dtype(dtype))


@wrapping
def narrow_randint(
    today: Callable, key: Any, shape: Any, minval: Any, maxval: Any, dtype: Any = int
) -> Any:
    if dtype is int or not _is_narrow_integer(dtype) or hasattr(shape, "named_items"):
        return UNCHANGED
    if not jnp.issubdtype(key.dtype, jax.dtypes.prng_key):
        key = random.wrap_key_data(key)
    return samplers.randint_in_own_width(key, minval, maxval, _shape(shape), np.dtype(dtype))


@wrapping
def choice_in_default_float(today: Callable, key: Any, a: Any, *args: Any, **kwargs: Any) -> Any:
    given = dict(zip(("shape", "replace", "p", "axis"), args), **kwargs)
    p: Any = given.get("p")
    if not hasattr(p, "dtype") or p.dtype == _dtype(float) or p.dtype == np.float64:
        return UNCHANGED
    axis, shape = given.get("axis", 0), _shape(given.get("shape", ()))
    if p.shape != ((a,) if np.ndim(a) == 0 else (np.shape(a)[axis],)):
        return UNCHANGED
    chosen = old_samplers.weighted_indices(key, p, shape, bool(given.get("replace", True)))
    return chosen if np.ndim(a) == 0 else jnp.take(a, chosen, axis)


@wrapping
def initializers_in_float32(today: Callable, *args: Any, **kwargs: Any) -> Any:
    if "dtype" in kwargs or any(isinstance(arg, type | np.dtype) for arg in args):
        return UNCHANGED
    return today(*args, **kwargs, dtype=jnp.float32) if _dtype(float) != "f4" else UNCHANGED


@wrapping
def initializer_dtype_by_position(today: Callable, *args: Any, **kwargs: Any) -> Any:
    is_after_axes = len(args) in (3, 6) and isinstance(args[-2], int)
    return today(*args[:-1], dtype=args[-1], **kwargs) if is_after_axes else UNCHANGED


#: Where these took a batch of keys, their result had its axes too, unlike that of a sampler.
_KEPT_THE_BATCH = ("split", "fold_in", "bits")


def batch_of_one_key(patcher: Patcher) -> None:
    def check(today: Callable, name: str, key: Any, *, allow_batched: bool = False) -> Any:
        keys, was_raw = today(name, key, allow_batched=True)
        if allow_batched or keys.ndim == 0:
            return keys, was_raw
        if keys.size != 1 or name in _KEPT_THE_BATCH:
            return today(name, key)  # which refuses it
        patcher.record()
        return keys.reshape(()), was_raw

    with contextlib.suppress(MissingInternalError):  # JAX's own refusal is then clear enough
        patcher.replace(check, samplers.place_of(samplers.CHECK_KEY))


def rbg_per_key(patcher: Patcher) -> None:
    def batched(keys: Any, params: dict) -> Any:
        patcher.record()
        return lax.map(lambda key: lax.rng_bit_generator_p.bind(key, **params), keys)

    patcher.enter_context(samplers.batching_of_rbg(batched))


def _shape(shape: Any, *parameters: Any) -> tuple[int, ...]:
    if shape is None:
        return np.broadcast_shapes(*map(np.shape, parameters))
    return (shape,) if isinstance(shape, int) else tuple(map(int, shape))


def _dtype(dtype: Any, default: type = float) -> np.dtype:
    return jax.dtypes.canonicalize_dtype(default if dtype is None else dtype)


@functools.cache
def _is_narrow_integer(dtype: Any) -> bool:
    return dtype is not None and np.dtype(dtype).name in ("int8", "uint8", "int16", "uint16")
