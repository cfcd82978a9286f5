"""Keeps old launch settings from harming the backends as they start."""

import os

import jax
from packaging.version import Version

from .._config import setup_tpu
from .._seam import skipped_if_missing
from .._seam.backends import JAXLIB_VERSION, around_backend_start
from .devices import keep_device_count
from .patches import Patches
from .xla_flags import drop_removed_flags


def revive_launch_settings(patches: Patches) -> None:
    def mend_flags() -> None:
        keep_device_count()
        given = os.environ.get("XLA_FLAGS")
        drop_removed_flags(Version(JAXLIB_VERSION))
        if given is not None and given != os.environ["XLA_FLAGS"]:
            patches.callback(_put_back, os.environ["XLA_FLAGS"], given)

    def prepare(platform: str) -> None:
        mend_flags()
        # The option that held the address of a Colab TPU now holds that of a proxy server, which
        # JAX tries for minutes even if nobody has asked for that backend.
        if platform == "proxy" and platform not in str(jax.config.values["jax_platforms"]):
            if jax.config.values["jax_backend_target"]:
                setup_tpu()
            raise RuntimeError("under jax-compat, jax_platforms has to name the proxy backend")

    mend_flags()
    with skipped_if_missing():
        patches.set(*around_backend_start(prepare))


def _put_back(mended: str, given: str) -> None:
    if os.environ.get("XLA_FLAGS") == mended:
        os.environ["XLA_FLAGS"] = given
