"""The inner steps of JAX's samplers, which all samplers and initializers go through."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import jax.numpy as jnp
from jax import lax

from .private import Missing, find, lookup

_MODULE = "random.core" if find("random.core:uniform") else "random"
_FEATURE = "the old random numbers"

#: `(typed key, minval, maxval, shape, dtype)`: draws as many bits as the dtype has. The order of
#: its arguments was another before JAX 0.6.
randint_in_own_width = lookup(f"{_MODULE}:_randint", _FEATURE)
#: `(key, bit_width, shape)`.
RANDOM_BITS = "_random_bits"
#: `(key, alpha, log_space)`: one gamma variate. It keeps the second half of `split(key)` for
#: alpha below 1, and uses only the first otherwise.
ONE_GAMMA = "_gamma_one"
#: `(key, shape, dtype, scale)`, in `initializers`, where that folds the scale into its constants.
SCALED_NORMAL = "_scaled_normal"
initializers = find("nn.initializers")


def owner_of(step: str) -> Any:
    """The module in which to replace a step. The samplers look it up there when they are traced."""
    found = lookup(f"{_MODULE}:{step}", _FEATURE)
    return found if isinstance(found, Missing) else find(_MODULE)


def is_uniform_sampler(frame: Any) -> bool:
    """Whether this is the code that makes floats of bits, taking the highest bits first."""
    return frame.f_code.co_name == "_uniform"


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
