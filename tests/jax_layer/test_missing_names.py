"""A JAX that has lost one private name breaks only the features that are built on it.

JAX needs those names itself, so each is hidden only from a fresh copy of the package.
"""

import contextlib
import importlib.util
import pkgutil
import sys
import warnings
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import compat
from compat._jax.private import LOOKED_UP
from compat._runtime.patches import random

COPY = "compat_copy"
X = np.arange(8.0, dtype="float32")


@contextlib.contextmanager
def package_without(hidden, asked=None):
    resolve = pkgutil.resolve_name

    def resolve_all_others(path):
        if path == f"jax._src.{hidden}":
            raise AttributeError(path)
        found = resolve(path)
        if asked is not None:
            asked.add(path.removeprefix("jax._src."))
        return found

    spec = importlib.util.spec_from_file_location(COPY, compat.__file__)
    package = sys.modules[COPY] = importlib.util.module_from_spec(spec)
    try:
        with mock.patch("pkgutil.resolve_name", resolve_all_others):
            spec.loader.exec_module(package)
            importlib.import_module(f"{COPY}._jax")
        yield package
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == COPY]:
            del sys.modules[name]


def private_names():
    """Every one that the seam finds in this JAX, whether it insists on it or not."""
    asked = set()
    with package_without(None, asked):
        return sorted(asked)


def install(package):
    # Or else every feature would be compiled anew for each name.
    with mock.patch.object(jax, "clear_caches"), package.install():
        jax.config.update("jax_array", True)
        assert jax.config.jax_array and jax.tree_multimap(max, [1], [2]) == [2]


def index_update(package):
    assert package.legacy.index_update(np.zeros(2), 1, 5).tolist() == [0, 5]


def pjit(package):
    with package.Mesh(jax.devices(), ("x",)):
        doubled = package.pjit(lambda x: 2 * x, P("x"), P("x"))
        np.testing.assert_array_equal([doubled(X), doubled(jnp.asarray(X))], [2 * X, 2 * X])


def transformed_pjit(package):
    with package.Mesh(jax.devices(), ("x",)):
        gradient = jax.grad(package.pjit(lambda x: x @ x, P("x"), None))(X)
    np.testing.assert_array_equal(gradient, 2 * X)


def xmap(package):
    assert package.xmap(lambda x: jax.lax.psum(x, "i"), ["i"], [])(X) == X.sum()


def pdot(package):
    assert jax.vmap(lambda x: package.pdot(x, x, "i"), 0, None, "i")(X) == X @ X


def positional_sharding(package):
    sharding = package.PositionalSharding(jax.devices())
    assert jax.device_put(X, sharding).addressable_shards[3].data == X[3]


def device_array(package):
    assert isinstance(jnp.ones(1), package.legacy.DeviceArray)


def enable_x64(package):
    with package.legacy.enable_x64():
        assert jnp.asarray(1.0).dtype == "float64"


def grad(package):
    assert package.grad(jnp.square)(3.0) == 6


def value_and_grad(package):
    assert package.value_and_grad(jnp.square)(3.0) == (9, 6)


def vjp(package):
    assert package.vjp(jnp.square, 3.0)[1](1.0) == (6,)


MAPS = {pjit, transformed_pjit, xmap}
FEATURES = [install, index_update, pjit, transformed_pjit, xmap, pdot, positional_sharding]
FEATURES += [device_array, enable_x64, grad, value_and_grad, vjp]

#: What may fail without a name. Without any other, all of FEATURES must work.
BUILT_ON = {
    "ArrayImpl": {device_array},
    "DynamicJaxprTrace": {transformed_pjit},
    "NamedAxisEffect": {xmap, pdot},
    "_orig_out_sharding_handlers": {positional_sharding},
    "abstract_mesh_context_manager": MAPS,
    "cache": MAPS,
    "device_context": MAPS,
    "empty_abstract_mesh": MAPS,
    "enable_x64": {enable_x64},
    "fancy_primitive_batchers": {xmap, pdot},
    "get_abstract_mesh": MAPS,
    "grad": {grad},
    "shaped_abstractify": MAPS,
    "trace_ctx": {transformed_pjit},
    "trace_state_clean": MAPS,
    "value_and_grad": {value_and_grad},
    "vjp": {vjp},
    "with_sharding_constraint": {transformed_pjit},
}
#: `install` goes on without these, and says so.
WANTED_BY_INSTALL = {"ArrayImpl", "config._value_holders", "xla_client.Client"}
WANTED_BY_INSTALL |= {"DeviceAssignmentMismatchError", "_pjit_call_impl_python"}


def test_this_jax_has_every_name_that_the_jax_layer_insists_on():
    assert LOOKED_UP and [path for path, found in LOOKED_UP.items() if not found] == []


@pytest.mark.parametrize("path", private_names())
@pytest.mark.slow
def test_a_missing_name_fails_only_its_features(path):
    name, failed = path.partition(":")[2], {}
    with package_without(path) as package, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        for feature in FEATURES:
            try:
                feature(package)
            except package._jax.MissingInternalError as error:
                failed[feature] = str(error)
    assert set(failed) <= BUILT_ON.get(name, set())
    assert failed or name not in BUILT_ON
    notices = [str(w.message) for w in caught if "The rest is installed" in str(w.message)]
    assert bool(notices) == (name in WANTED_BY_INSTALL)
    for message in [*failed.values(), *notices]:
        assert f".{name} for " in message and f"JAX {jax.__version__} does not have it" in message


@pytest.mark.skipif(jax.__version_info__ < (0, 5), reason="its own stream is the old one")
def test_install_says_when_the_old_random_stream_is_gone(monkeypatch):
    monkeypatch.setattr(random, "RANDOM_STREAM_OPTION", "jax_no_such_option")
    with pytest.warns(UserWarning, match="other numbers than under JAX 0.3.25"):
        install(compat)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        with compat.install("0.5.3"):
            assert jax.tree_multimap(max, [1], [2]) == [2]
