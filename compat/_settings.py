"""The process-wide choices that `install` and the old config flags make. Imports no JAX."""

from dataclasses import dataclass

from packaging.version import Version


@dataclass
class Settings:
    #: The release being imitated; None while nothing is installed.
    old_version: Version | None = None
    #: The old `jax_parallel_functions_output_gda` flag.
    output_gda: bool = False
    #: The old `jax_array` flag; None follows `old_version`.
    jax_array: bool | None = None


settings = Settings()
