"""The removed config options, and a config object that takes them beside JAX's own."""

import os
import sys
from dataclasses import dataclass
from typing import Any

import jax

from .._moves import moves_of
from .._seam import add_option, remove_option
from .._settings import settings
from . import usage
from .lookup import by_owner
from .patches import Patches

_REMOTE_TPU_OPTIONS = ("jax_xla_backend", "jax_platforms", "jax_platform_name")


@dataclass
class _InertOption:
    """An option that no longer decides anything."""

    value: Any


class _OutputGda:
    @property
    def value(self) -> bool:
        return settings.output_gda

    @value.setter
    def value(self, value: bool) -> None:
        settings.output_gda = bool(value)


class _JaxArray:
    @property
    def value(self) -> bool:
        return settings.uses_jax_array is not False  # it is on unless something says otherwise

    @value.setter
    def value(self, value: bool) -> None:
        settings.jax_array = bool(value)


#: What the options that did not default to False held.
_DEFAULTS = {
    "jax_spmd_mode": "allow_jit",
    "jax_host_callback_max_queue_byte_size": 256_000_000,
    "jax_omnistaging": True,
    "experimental_cpp_jit": True,
    "experimental_cpp_pmap": True,
    "jax_experimental_name_stack": True,
    "jax_unique_mhlo_module_names": True,
    "jax_jit_pjit_api_merge": True,
    "jax_host_callback_legacy": True,
    "jax_eager_pmap": True,
    "jax_remat_opt_barrier": True,
}
_LOST = {move.old: move for move in moves_of("option") if move.old not in jax.config.values}
_SWITCHES = {"jax_array": _JaxArray(), "jax_parallel_functions_output_gda": _OutputGda()}
_REMOVED: dict[str, Any] = {
    name: _SWITCHES.get(name) or _InertOption(_DEFAULTS.get(name, False))
    for name, move in _LOST.items()
    if move.revived
}


class _Flags:
    """`config.FLAGS`: the options as attributes that can be assigned."""

    def __getattr__(self, name: str) -> Any:
        if name in _REMOVED:
            return _REMOVED[name].value
        if name not in jax.config.values:
            raise AttributeError(f"Unrecognized config option: {name}")
        return jax.config.values[name]

    def __setattr__(self, name: str, value: Any) -> None:
        config.update(name, value)


FLAGS = _Flags()
omnistaging_enabled = True


def enable_omnistaging() -> None:
    """Omnistaging is always on."""


class Config:
    """`jax.config`, with the options and members that it has lost."""

    FLAGS = FLAGS
    omnistaging_enabled = omnistaging_enabled
    enable_omnistaging = staticmethod(enable_omnistaging)

    def update(self, name: str, val: Any) -> None:
        if name in _REMOVED:
            usage.record(name)
            _REMOVED[name].value = val
        elif name in _LOST:
            raise AttributeError(_LOST[name].refusal)
        elif _names_remote_tpu(name, val):
            setup_tpu()
        else:
            type(jax.config).update(jax.config, name, val)

    def read(self, name: str) -> Any:
        return getattr(self.FLAGS, name)

    def __getattr__(self, name: str) -> Any:
        return _REMOVED[name].value if name in _REMOVED else getattr(jax.config, name)


config = Config()
_told_of_remote_tpu = False


def _names_remote_tpu(option: str, value: object) -> bool:
    return option in _REMOTE_TPU_OPTIONS and "tpu_driver" in str(value)


def setup_tpu(tpu_driver_version: str | None = None) -> None:
    """Say, once, that the remote TPU driver is gone and that the local devices are used."""
    global _told_of_remote_tpu
    if not _told_of_remote_tpu:
        _told_of_remote_tpu = True
        print(
            "jax-compat: JAX no longer has the remote tpu_driver backend; "
            "running on the local devices.",
            file=sys.stderr,
        )


def revive_options(patches: Patches) -> None:
    patches.set(jax.config, "update", config.update)
    for name, option in _REMOVED.items():
        _register(name, option, patches)
    for move in by_owner(moves_of("name"))["jax.config"]:
        patches.set(type(jax.config), move.name, _member(move.name))
    for name in _REMOTE_TPU_OPTIONS:  # as read from the environment
        if _names_remote_tpu(name, jax.config.values.get(name)):
            setup_tpu()
            config.update(name, "")
    patches.set(settings, "output_gda", settings.output_gda)
    patches.set(settings, "jax_array", settings.jax_array)
    for name in _SWITCHES:
        if name.upper() in os.environ:
            config.update(name, os.environ[name.upper()].lower() in ("1", "true", "yes", "on"))


def _register(name: str, option: Any, patches: Patches) -> None:
    """As a real option, it is also in `config.values` and among the absl flags."""

    def read(_: object) -> Any:
        usage.record(name)
        return option.value

    add_option(name, option)
    patches.callback(remove_option, name)
    patches.set(type(jax.config), name, property(read))


def _member(name: str) -> property:
    return property(lambda _: getattr(sys.modules["jax.config"], name))
