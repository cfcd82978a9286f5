"""The removed config options, and a config object that takes them beside JAX's own.

`compat.legacy` offers these as they are, and `install` grafts them onto `jax.config`.
"""

import sys
from dataclasses import dataclass
from typing import Any

import jax

from .._catalog import removals_of
from .._jax import update_option
from .._settings import settings
from . import usage

REMOTE_TPU_OPTIONS = ("jax_xla_backend", "jax_platforms", "jax_platform_name")
#: Today's JAX takes it for the address of a proxy server, and waits for that.
_TPU_ADDRESS = "jax_backend_target"
_REMOTE_TPU_PATCH = "remote-tpu"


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


class _EnableMemories:
    @property
    def value(self) -> bool:
        option = REMOVED_OPTIONS.get("jax_enable_memories")
        return option.value if option else jax.config.values["jax_enable_memories"]


#: Its `value` is that of the option `jax_enable_memories`, which old Orbax reads so.
enable_memories = _EnableMemories()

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
_LOST = {
    removal.old: removal
    for removal in removals_of("option")
    if removal.old not in jax.config.values
}
SWITCHES = {"jax_array": _JaxArray(), "jax_parallel_functions_output_gda": _OutputGda()}
REMOVED_OPTIONS: dict[str, Any] = {
    name: SWITCHES.get(name) or _InertOption(_DEFAULTS.get(name, False))
    for name, removal in _LOST.items()
    if removal.restored
}


class _Flags:
    """`config.FLAGS`: the options as attributes that can be assigned."""

    def __getattr__(self, name: str) -> Any:
        if name in REMOVED_OPTIONS and name not in settings.without:
            usage.record(name)
            return REMOVED_OPTIONS[name].value
        if name not in jax.config.values:
            raise AttributeError(f"Unrecognized config option: {name}")
        return jax.config.values[name]

    def __setattr__(self, name: str, value: Any) -> None:
        config.update(name, value)


#: JAX's options, the removed ones too, as attributes that can be assigned.
FLAGS = _Flags()
#: Always true.
omnistaging_enabled = True


def enable_omnistaging() -> None:
    """Does nothing, because omnistaging is always on."""


class Config:
    """`jax.config`, with the options and attributes that JAX has removed."""

    FLAGS = FLAGS
    omnistaging_enabled = omnistaging_enabled
    enable_omnistaging = staticmethod(enable_omnistaging)

    def update(self, name: str, val: Any) -> None:
        if name in settings.without:
            update_option(name, val)
        elif name in REMOVED_OPTIONS:
            usage.record(name)
            REMOVED_OPTIONS[name].value = val
        elif name in _LOST:
            raise AttributeError(_LOST[name].refusal)
        elif names_remote_tpu(name, val):
            setup_tpu()
        elif not (name == _TPU_ADDRESS and _told_of_remote_tpu):
            update_option(name, val)

    def read(self, name: str) -> Any:
        return getattr(self.FLAGS, name)

    def __getattr__(self, name: str) -> Any:
        return REMOVED_OPTIONS[name].value if name in REMOVED_OPTIONS else getattr(jax.config, name)


#: `jax.config`, with the options and attributes that JAX has removed.
config = Config()
_told_of_remote_tpu = False


def names_remote_tpu(option: str, value: object) -> bool:
    is_named = option in REMOTE_TPU_OPTIONS and "tpu_driver" in str(value)
    return is_named and _REMOTE_TPU_PATCH not in settings.without


def setup_tpu(tpu_driver_version: str | None = None) -> None:
    """Say, once, that the remote TPU driver is gone and that the local devices are used."""
    global _told_of_remote_tpu
    usage.record(_REMOTE_TPU_PATCH)
    update_option(_TPU_ADDRESS, "")
    if not _told_of_remote_tpu:
        _told_of_remote_tpu = True
        print(
            "jax-compat: JAX no longer has the remote tpu_driver backend; "
            "running on the local devices.",
            file=sys.stderr,
        )
