"""`jax.config`: its removed options, and the set-up of a remote TPU."""

import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

import jax

from ..._jax import add_option, remove_option
from ..._jax.backends import backend_start
from ..._settings import settings
from ..config import (
    REMOTE_TPU_OPTIONS,
    REMOVED_OPTIONS,
    SWITCHES,
    config,
    names_remote_tpu,
    setup_tpu,
)
from ..patcher import UNCHANGED, Edits, Patcher, wrapping


def _take_over_update(edits: Edits) -> None:
    edits.decorate((jax.config, "update"), lambda today: lambda name, val: config.update(name, val))
    edits.set(settings, "output_gda", settings.output_gda)
    edits.set(settings, "jax_array", settings.jax_array)


def serve(patcher: Patcher) -> None:
    name = patcher.patch.id
    patcher.shared.once(_take_over_update)
    if name not in REMOVED_OPTIONS:  # it is still there, or `update` refuses it
        return

    def read(_: object) -> Any:
        patcher.record()
        return REMOVED_OPTIONS[name].value

    patcher.set(type(jax.config), name, property(read))
    if name in SWITCHES and name.upper() in os.environ:
        config.update(name, os.environ[name.upper()].lower() in ("1", "true", "yes", "on"))
    add_option(name, REMOVED_OPTIONS[name])
    patcher.on_undo(remove_option, name)


@wrapping
def parse_required_flags(today: Callable) -> Any:
    flags = importlib.import_module("absl.flags")
    try:
        flags.FLAGS.validate_all_flags()
    except flags.IllegalFlagValueError:
        flags.FLAGS(sys.argv, known_only=True)
        return today()
    return UNCHANGED


def ignore_remote_tpu(patcher: Patcher) -> None:
    def complete_absl_config(today: Callable, flags: Any) -> None:
        today(flags)
        _forget_remote_tpu()

    def start(today: Callable, platform: str) -> Any:
        # The option that held the address of a Colab TPU now holds that of a proxy server, which
        # JAX tries even if nobody has asked for that backend. It goes on without one that raises.
        if platform == "proxy" and platform not in str(jax.config.values["jax_platforms"]):
            if jax.config.values["jax_backend_target"]:
                setup_tpu()
            raise RuntimeError("under jax-compat, jax_platforms has to name the proxy backend")
        return today(platform)

    patcher.shared.once(_take_over_update)
    _forget_remote_tpu()  # as read from the environment
    patcher.replace(complete_absl_config, (jax.config, "complete_absl_config"))
    patcher.replace(start, backend_start())


def _forget_remote_tpu() -> None:
    for name in REMOTE_TPU_OPTIONS:
        if names_remote_tpu(name, jax.config.values.get(name)):
            setup_tpu()
            config.update(name, "")
