"""What the tests of the maps share."""

import contextlib
import functools
import re

import jax
import numpy as np
from packaging.version import Version

from compat import Mesh, xmap
from compat._engine.maps.codegen import helpers

I = ["i", ...]
COLLECTIVES = ("all-reduce", "all-gather", "all-to-all", "collective-permute", "reduce-scatter")


def make_mesh(**sizes):
    shape = tuple(sizes.values())
    return Mesh(np.array(jax.devices()[: int(np.prod(shape))]).reshape(shape), tuple(sizes))


def rand(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def assert_close(got, want, tolerance=2e-5):
    got_leaves, got_tree = jax.tree.flatten(got)
    want_leaves, want_tree = jax.tree.flatten(want)
    assert got_tree == want_tree
    for a, b in zip(got_leaves, want_leaves):
        assert np.shape(a) == np.shape(b)
        np.testing.assert_allclose(np.asarray(a), np.asarray(b), rtol=tolerance, atol=tolerance)


#: For an axis of 8 rows on the mesh x=2, y=2, z=2.
LAYOUTS = {"vectorised": (), "blocks": ("y",), "exact": ("z", "x", "y")}


def over(resources, function, in_axes=I, out_axes=I, **options):
    """An xmap of the name "i" that brings its own mesh."""
    mapped = xmap(function, in_axes, out_axes, axis_resources={"i": resources}, **options)
    return make_mesh(x=2, y=2, z=2)(mapped)


def collectives_in(mapped, *args):
    """The device collectives of the compiled program, in order."""
    text = mapped.lower(*args).compile().as_text()
    return re.findall(rf" ({'|'.join(COLLECTIVES)})(?:-start)?\(", text)


def buffers(array):
    return [shard.data.unsafe_buffer_pointer() for shard in array.addressable_shards]


_compilations = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, *_, **__: _compilations.append(event) if "backend_compile" in event else None
)


@contextlib.contextmanager
def no_compilation():
    before = len(_compilations)
    yield
    assert len(_compilations) == before


@contextlib.contextmanager
def option(name, value):
    """Set one of JAX's options for a while, if this release has it."""
    if name not in jax.config.values:
        yield
        return
    before = jax.config.values[name]
    jax.config.update(name, value)
    try:
        yield
    finally:
        jax.config.update(name, before)


def ported(mapped, *args, **kwargs):
    """The map's body under the function that `port` writes."""
    namespace = {}
    exec(mapped.port(*args, **kwargs), namespace)
    return [*namespace.values()][-1](mapped.__wrapped__)


@functools.cache
def _helpers():
    source = helpers.imports_and_definitions(helpers.all_names(), Version("0.4.30"))
    exec("\n".join(source), namespace := {})
    return namespace


def from_definition(mapped, body=None):
    """The same as in a module of ports, which share their helpers. It needs no arguments."""
    exec(mapped.port.__self__.write_port().definition("port"), _helpers())
    return _helpers()["port"](body or mapped.__wrapped__)


def is_beyond_vmap(error):
    """Whether a port has refused a collective, in its own words or in JAX's."""
    words = "no plain form|feature request|doesn't match|not supported in vmap|wrong axis"
    words += "|rule for .pm(ax|in). not implemented"
    return bool(re.search(words, str(error)))
