"""What `_jax/options.py` and `_jax/old_names.py` assume of JAX."""

import pkgutil
import threading
import warnings
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import pytest

from compat import _jax
from compat._catalog import REMOVALS
from compat._jax.meshes import abstract_mesh_option
from compat._jax.options import locally
from compat._settings import RANDOM_STREAM_OPTION


def test_an_option_is_set_for_one_thread_and_then_restored():
    ours, before, seen = object(), abstract_mesh_option.value, []
    look = lambda: seen.append(abstract_mesh_option.value)
    with locally(abstract_mesh_option, ours):
        look()
        other = threading.Thread(target=look)
        other.start()
        other.join()
    look()
    assert seen == [ours, before, before]


def test_a_classic_scan_is_the_scan_primitive():
    with _jax.classic_scan():
        jaxpr = jax.make_jaxpr(lambda xs: jax.lax.scan(lambda c, x: (c, x), 0, xs))(jnp.ones(3))
    assert _jax.primitive_name(jaxpr.eqns[-1]) == "scan"


def test_an_object_can_become_an_option_and_stop_being_one():
    option, before = SimpleNamespace(value=1), jax.config.values
    _jax.add_option("compat_example", option)
    try:
        _jax.update_option("compat_example", 2)
        assert option.value == jax.config.values["compat_example"] == 2
        assert jax.config.meta["compat_example"][0] is int  # from which absl's flag is made
    finally:
        _jax.remove_option("compat_example")
    assert jax.config.values == before and "compat_example" not in jax.config.meta


def test_the_old_random_stream_is_still_an_option():
    assert isinstance(jax.config.values[RANDOM_STREAM_OPTION], bool)


def test_deprecated_names_are_what_a_module_serves_with_a_warning():
    modules = [jax, jax.core, jax.numpy, jax.lax, jax.sharding, jax.interpreters.xla]
    modules += [jax.interpreters.pxla, jax.interpreters.batching]
    served = [(m, *entry) for m in modules for entry in _jax.deprecated_names(m).items()]
    assert served
    for module, name, value in served:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            assert getattr(module, name) is value


@pytest.mark.parametrize("path", [move.path for move in REMOVALS if move.internal])
def test_what_was_made_private_is_still_there_or_still_public(path):
    if "gda_serialization" in path:
        pytest.importorskip("tensorstore")
    try:
        found = _jax.private_object(path)
    except LookupError:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            found = pkgutil.resolve_name(path)
    assert found is not None


def test_what_is_gone_altogether_is_a_lookup_error():
    with pytest.raises(LookupError):
        _jax.private_object("jax.core.MainTrace")
