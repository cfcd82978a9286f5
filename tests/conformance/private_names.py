"""The private names that JAX's tests import and compat does not patch. The run lists them."""

import functools
import importlib
import types

import jax

from . import jtu, source


class _Option:
    """One of `jax._src.config`'s options, by way of the public `jax.config`."""

    def __init__(self, name):
        self.name = name

    def __call__(self, value=True):
        return jtu.global_config_context(**{self.name: value})

    @property
    def value(self):
        # Tests that would skip themselves under today's partitioner run as they used to.
        if self.name == jtu.SHARDY:
            return jtu.asked_for_shardy[-1]
        return getattr(jax.config, self.name)


class _Config:
    def __getattr__(self, name):
        if name in ("update", "config"):
            return jax.config if name == "config" else jax.config.update
        if name == "parse_flags_with_absl":
            return lambda: None
        return _Option(name if name.startswith("jax_") else f"jax_{name}")


def supplied(release):
    """By import path."""
    config = _Config()
    if release == "0.3.17":
        return {
            "jax._src.test_util": jtu,
            # The tests run once for each of pmap's two implementations.
            "jax._src.api": types.SimpleNamespace(_python_pmap=jax.pmap, _cpp_pmap=jax.pmap),
            "jax._src.config": config,
            "jax._src.config.jax_array": config.jax_array,
            "jax._src.config.parallel_functions_output_gda": config.parallel_functions_output_gda,
            # High enough that no test skips itself for an old jaxlib.
            "jax._src.lib.xla_extension_version": 92,
        }
    return {
        "jax._src.test_util": jtu,
        "jax._src.api": types.SimpleNamespace(pmap=jax.pmap, _cpp_pmap=jax.pmap),
        "jax._src.config": config,
        "jax._src.maps.SPMD_LOWERING": _Option("experimental_xmap_spmd_lowering"),
        "jax._src.maps.SPMD_LOWERING_MANUAL": _Option("experimental_xmap_spmd_lowering_manual"),
        "jax._src.lib.xla_extension_version": 271,  # that of jaxlib 0.4.30
    }


class _PartlyPublic:
    """A private module. Its public objects come from their old public paths, the rest from it."""

    def __init__(self, path, replacement):
        self.__path, self.__replacement = path, replacement

    def __getattr__(self, name):
        path = f"{self.__path}.{name}"
        value = self.__replacement(path)
        return _imported(path) if value is None else value


def _imported(path):
    module, _, name = path.rpartition(".")
    try:
        owner = importlib.import_module(module)
    except ModuleNotFoundError:  # it is only an attribute of its parent
        owner = _imported(module)
    return getattr(owner, name)


def replacements(release, public_paths):
    """A function from an imported path to what the harness binds for it, or None."""
    return functools.partial(_replacement, supplied(release), public_paths)


def _replacement(supplied, public_paths, path):
    if path in supplied:
        return supplied[path]
    if path in public_paths:
        return _imported(public_paths[path])
    if any(source.is_under(private, [path]) for private in public_paths):
        return _PartlyPublic(path, functools.partial(_replacement, supplied, public_paths))
    return None
