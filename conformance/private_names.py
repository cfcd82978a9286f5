"""The private names that JAX's tests import and compat does not revive. The run lists them."""

import contextlib
import functools
import types

import jax

from . import jtu


@contextlib.contextmanager
def _option_set(option, value):
    before = getattr(jax.config, option)
    jax.config.update(option, value)
    try:
        yield
    finally:
        jax.config.update(option, before)


@functools.cache
def supplied():
    """By import path."""
    switches = {
        "jax_array": functools.partial(_option_set, "jax_array"),
        "parallel_functions_output_gda": functools.partial(
            _option_set, "jax_parallel_functions_output_gda"
        ),
    }
    return {
        "jax._src.test_util": jtu,
        # The tests run once for each of pmap's two implementations.
        "jax._src.api": types.SimpleNamespace(_python_pmap=jax.pmap, _cpp_pmap=jax.pmap),
        "jax._src.config": types.SimpleNamespace(**switches),
        **{f"jax._src.config.{name}": switch for name, switch in switches.items()},
        # High enough that no test skips itself for an old jaxlib.
        "jax._src.lib.xla_extension_version": 92,
    }
