"""The process-wide choices that `install` and the old config flags make. Imports no JAX."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from packaging.version import Version

#: The release that is imitated when none is named.
DEFAULT_VERSION = "0.3.25"
#: Before, a mesh that was made again counted as another one.
MESHES_EQUAL_FROM = Version("0.2.13")
#: `jax.Array` became the default, and with it global shapes across processes.
JAX_ARRAY_FROM = Version("0.4.1")
#: This option became the default, and with it other random numbers for the same seed.
RANDOM_STREAM_OPTION = "jax_threefry_partitionable"
NEW_RANDOM_STREAM_FROM = Version("0.5.0")
#: shard_map came, then let `check_rep` decide gradients taken from outside, and then those inside.
SHARD_MAP_FROM = Version("0.4.3")
SHARD_MAP_REWRITE_FROM = Version("0.4.16")
SHARD_MAP_TYPES_FROM = Version("0.6.0")
#: Being variables, these reach the program's children too. jax_compat.pth acts on the first.
VERSION_VARIABLE, WITHOUT_VARIABLE = "JAX_COMPAT_AS", "JAX_COMPAT_WITHOUT"
CHUNK_SIZE_VARIABLE = "JAX_COMPAT_CHUNK_SIZE"
#: How the module that `port` writes is known. The runner does not patch JAX for it.
PORTED_DOCSTRING = "The maps of this program in plain JAX, written by `jax-compat port`."


def with_runner_variables(given: Mapping[str, str]) -> dict[str, str]:
    names = os.environ.keys() & {VERSION_VARIABLE, WITHOUT_VARIABLE}
    return {**{name: os.environ[name] for name in names}, **given}


@dataclass
class Settings:
    #: The release being imitated; None while nothing is installed.
    old_version: Version | None = None
    #: The ids of the patches that are turned off.
    without: frozenset[str] = frozenset()
    #: The old `jax_parallel_functions_output_gda` flag.
    output_gda: bool = False
    #: The old `jax_array` flag; None follows `old_version`.
    jax_array: bool | None = None
    #: For the maps that are given none: "measure", or None.
    chunk_size: str | None = os.environ.get(CHUNK_SIZE_VARIABLE)
    #: For `port`: gets a map's dispatcher, and the arguments of each call that is unlike its last.
    call_listener: Callable[..., None] | None = None
    #: For `port`: the runner's `PatchSelection.on_any_jax`.
    patches_on_any_jax: frozenset[str] = frozenset()

    def is_before(self, release: Version) -> bool:
        return self.old_version is not None and self.old_version < release

    @property
    def uses_jax_array(self) -> bool | None:
        """None if neither the flag nor a version says."""
        if self.jax_array is None and self.old_version is not None:
            return not self.is_before(JAX_ARRAY_FROM)
        return self.jax_array


settings = Settings()
