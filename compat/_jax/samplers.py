"""The inner steps of JAX's samplers, which all samplers and initializers go through."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from .private import Missing, find, lookup, require

_MODULE = "random.core" if find("random.core:uniform") else "random"
_FEATURE = "the old random numbers"

#: `(typed key, minval, maxval, shape, dtype)`: draws as many bits as the dtype has. The order of
#: its arguments was another before JAX 0.6.
randint_in_own_width = lookup(f"{_MODULE}:_randint", _FEATURE)
#: `(name of the caller, key, *, allow_batched)`: the typed key, and whether it was given raw.
CHECK_KEY = f"{_MODULE}:_check_prng_key"
#: `(key, bit_width, shape)`.
RANDOM_BITS = f"{_MODULE}:_random_bits"
#: Jitted, with a parameter `dtype`. It makes floats of random bits, the highest bits first.
UNIFORM = f"{_MODULE}:_uniform"
#: `(key, alpha, log_space)`: one gamma variate. It keeps the second half of `split(key)` for
#: alpha below 1, and uses only the first otherwise.
ONE_GAMMA = f"{_MODULE}:_gamma_one"
#: `(key, shape, dtype, scale)`, which folds the scale into its constants.
SCALED_NORMAL = "nn.initializers:_scaled_normal"


def place_of(step: str) -> tuple[Any, str]:
    """The module and name under which the samplers look up a step when they are traced."""
    require(lookup(step, _FEATURE))
    module, _, name = step.partition(":")
    return find(module), name


def traced_within(context: Callable[[Any], Any], uniform: Any) -> Callable:
    """The step `UNIFORM`, jitted anew so that it is traced within `context(dtype)`."""
    body = uniform.__wrapped__
    signature = inspect.signature(body)

    @functools.wraps(body)
    def traced(*args: Any, **kwargs: Any) -> Any:
        with context(signature.bind(*args, **kwargs).arguments["dtype"]):
            return body(*args, **kwargs)

    static = signature.parameters.keys() & {"shape", "dtype", "out_sharding"}
    return jax.jit(traced, static_argnames=sorted(static))


@contextlib.contextmanager
def batching_of_rbg(rule: Callable[[Any, dict], Any]) -> Iterator[None]:
    """Under vmap, `rule(keys, params)` draws for the keys along the first axis."""
    rules = lookup("interpreters.batching:fancy_primitive_batchers", _FEATURE)
    primitive = lax.rng_bit_generator_p

    def batcher(axis: Any, args: tuple, dims: tuple, **params: Any) -> Any:
        if dims[0] is None:
            return primitive.bind(*args, **params), (None, None)
        return rule(jnp.moveaxis(args[0], dims[0], 0), params), (0, 0)

    before = None if isinstance(rules, Missing) else rules.get(primitive)
    rules[primitive] = batcher
    try:
        yield
    finally:
        del rules[primitive]
        if before:
            rules[primitive] = before
