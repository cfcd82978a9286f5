"""Releases of the libraries that were in use together, and the real JAX of their day."""

from typing import NamedTuple


class Stack(NamedTuple):
    #: Decides the releases of what these need in turn, such as Orbax.
    day: str
    jax: str
    flax: str
    haiku: str
    optax: str
    chex: str
    #: Where PyPI has no jaxlib for `jax`: the old release whose jaxlib serves it.
    jaxlib_of: str | None = None

    @property
    def requirements(self):
        names = {"flax": self.flax, "dm-haiku": self.haiku, "optax": self.optax, "chex": self.chex}
        return [f"{name}=={version}" for name, version in names.items()]

    @property
    def cells(self):
        return [self.flax, self.haiku, self.optax, self.chex]


class WiderStack(NamedTuple):
    """The libraries that are built on JAX's extension APIs, with the same `day` and `jax`."""

    day: str
    jax: str
    #: Of each of `WIDER`.
    releases: str
    #: What has to be said of their dependencies.
    also: str = ""
    jaxlib_of: str | None = None

    @property
    def cells(self):
        return self.releases.split()

    @property
    def requirements(self):
        pins = [f"{name}=={release}" for name, release in zip(WIDER.values(), self.cells)]
        return [pin.replace("-checkpoint==0.0", "==0.0") for pin in pins] + self.also.split()


WIDER = {
    "Equinox": "equinox",
    "Diffrax": "diffrax",
    "Orbax": "orbax-checkpoint",
    "kfac-jax": "kfac-jax",
    "NumPyro": "numpyro",
    "Distrax": "distrax",
    "TFP": "tensorflow-probability",
    "jaxopt": "jaxopt",
}
WIDER_STACKS = [
    WiderStack(
        "2022-10-15",
        "0.3.21",
        "0.8.0 0.2.1 0.0.12 0.0.3 0.10.1 0.1.2 0.18.0 0.5",
        "etils[epath] tensorflow-cpu",
        "0.3.17",
    ),
    WiderStack("2023-07-21", "0.4.13", "0.10.10 0.4.0 0.2.7 0.0.5 0.12.1 0.1.4 0.20.1 0.7"),
    WiderStack("2024-07-02", "0.4.30", "0.11.4 0.6.0 0.5.20 0.0.6 0.15.0 0.1.5 0.24.0 0.8.3"),
]
STACKS = [
    Stack("2021-05-05", "0.2.12", "0.3.0", "0.0.4", "0.0.6", "0.0.7", jaxlib_of="0.2.12"),
    Stack("2021-12-10", "0.2.26", "0.3.6", "0.0.5", "0.0.9", "0.0.8", jaxlib_of="0.2.12"),
    Stack("2022-03-25", "0.3.1", "0.4.0", "0.0.6", "0.1.1", "0.1.1", jaxlib_of="0.2.12"),
    Stack("2022-09-01", "0.3.17", "0.5.3", "0.0.7", "0.1.3", "0.1.4", jaxlib_of="0.3.17"),
    Stack("2022-12-20", "0.3.21", "0.6.3", "0.0.9", "0.1.4", "0.1.5", jaxlib_of="0.3.17"),
    Stack("2023-07-20", "0.4.13", "0.6.11", "0.0.10", "0.1.5", "0.1.7"),
    Stack("2023-11-15", "0.4.20", "0.7.5", "0.0.11", "0.1.7", "0.1.84"),
    Stack("2024-07-01", "0.4.30", "0.8.5", "0.0.12", "0.2.2", "0.1.86"),
    Stack("2024-12-20", "0.4.38", "0.10.2", "0.0.13", "0.2.4", "0.1.88"),
    Stack("2025-06-20", "0.6.2", "0.10.6", "0.0.14", "0.2.5", "0.1.89"),
    Stack("2025-10-01", "0.7.2", "0.12.0", "0.0.15", "0.2.6", "0.1.91"),
    Stack("2025-12-20", "0.8.2", "0.12.2", "0.0.16", "0.2.6", "0.1.91"),
    Stack("2026-12-26", "0.12.1", "0.12.12", "0.0.17", "0.2.9", "0.1.92"),
]
