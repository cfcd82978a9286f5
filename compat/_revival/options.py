"""Gives `jax.config` back its removed options and members."""

import os
import sys
from typing import Any

import jax

from .. import _usage
from .._config import (
    REMOTE_TPU_OPTIONS,
    REMOVED_OPTIONS,
    SWITCHES,
    config,
    names_remote_tpu,
    setup_tpu,
)
from .._moves import moves_of
from .._seam import add_option, remove_option, skipped_if_missing
from .._settings import settings
from .lookup import by_owner
from .patches import Patches


def revive_options(patches: Patches) -> None:
    patches.set(jax.config, "update", config.update)
    for name, option in REMOVED_OPTIONS.items():
        patches.set(type(jax.config), name, _reading(name, option))
    with skipped_if_missing():
        for name, option in REMOVED_OPTIONS.items():
            add_option(name, option)
            patches.callback(remove_option, name)
    for move in by_owner(moves_of("name"))["jax.config"]:
        patches.set(type(jax.config), move.name, _member(move.name))
    _forget_remote_tpu()  # as read from the environment
    read_absl_flags = jax.config.complete_absl_config

    def complete_absl_config(flags: Any) -> None:
        read_absl_flags(flags)
        _forget_remote_tpu()

    patches.set(jax.config, "complete_absl_config", complete_absl_config)
    patches.set(settings, "output_gda", settings.output_gda)
    patches.set(settings, "jax_array", settings.jax_array)
    for name in SWITCHES:
        if name.upper() in os.environ:
            config.update(name, os.environ[name.upper()].lower() in ("1", "true", "yes", "on"))


def _forget_remote_tpu() -> None:
    for name in REMOTE_TPU_OPTIONS:
        if names_remote_tpu(name, jax.config.values.get(name)):
            setup_tpu()
            config.update(name, "")


def _reading(name: str, option: Any) -> property:
    def read(_: object) -> Any:
        _usage.record(name)
        return option.value

    return property(read)


def _member(name: str) -> property:
    return property(lambda _: getattr(sys.modules["jax.config"], name))
