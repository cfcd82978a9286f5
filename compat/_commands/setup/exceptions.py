"""The known exceptions to the rule that a pure-Python package keeps its old release."""

import re
from dataclasses import dataclass

from packaging.version import Version


@dataclass(frozen=True)
class Floor:
    """The first release that works, and what is wrong with the earlier ones."""

    version: str
    reason: str
    #: The first series of Python on which the earlier ones fail.
    python: tuple[int, int] = (3, 10)

    def applies(self, version: str, python: Version) -> bool:
        return Version(version) < Version(self.version) and python.release >= self.python


_PROTOBUF = "older releases hold generated code that today's protobuf refuses"
_NUMPY = "older releases fail with NumPy 2"


def _python(version: str, minor: int) -> Floor:
    return Floor(version, f"older releases fail on Python 3.{minor}", (3, minor))


#: An import does not show these faults, or they are so common that the search would waste time.
FLOORS = {
    "cloudpickle": _python("2.2.1", 11),
    "dill": _python("0.3.6", 11),
    "omegaconf": _python("2.2.3", 11),
    "pydantic": _python("1.10.17", 12),
    "pytest": _python("7.4.4", 12),
    "six": _python("1.16.0", 12),
    "typing-extensions": _python("4.12.2", 12),
    "urllib3": _python("1.26.5", 12),
    "setuptools": Floor(
        "70.0.0", "this release has pkg_resources and distutils for today's Python"
    ),
    "certifi": Floor("2025.1.31", "older releases lack today's root certificates"),
    "matplotlib": Floor("3.8.4", _NUMPY),
    "torch": Floor("2.3.0", _NUMPY),
    "google-api-core": Floor("2.19.1", _PROTOBUF),
    "google-cloud-storage": Floor("2.17.0", _PROTOBUF),
    "googleapis-common-protos": Floor("1.63.2", _PROTOBUF),
    "tensorboard": Floor("2.20.0", _PROTOBUF),
    "tensorboard-plugin-profile": Floor("2.18.0", _PROTOBUF),
    "tensorflow-datasets": Floor("4.9.6", _PROTOBUF),
    "tensorflow-metadata": Floor("1.16.1", _PROTOBUF),
    "wandb": Floor("0.17.3", _PROTOBUF),
}

#: Kept at their old release though they object to a neighbour: the runner overrules them.
OVERRULED = {
    "transformers": ("tokenizers", "`jax-compat run` turns off its check of tokenizers' version"),
}

#: What today's release of a package imports and does not declare, with the lowest release to take.
UNDECLARED = {"tensorflow-datasets": ("importlib-resources", "6.1")}

#: The wheel of a system library that a package loads. It is added only if the import fails.
SYSTEM_LIBRARIES = {"mpi4py": "mpich"}

#: Names that have gone from the index, or that stand for another distribution.
SUCCESSORS = {
    "gin": "gin-config",
    "sklearn": "scikit-learn",
    "pillow-simd": "pillow",
    "tensorflow-gpu": "tensorflow",
    "tensorflow-macos": "tensorflow",
    "tf-nightly": "tensorflow",
    "tf-nightly-cpu": "tensorflow-cpu",
    "tb-nightly": "tensorboard",
    "tbp-nightly": "tensorboard-plugin-profile",
    "tfds-nightly": "tensorflow-datasets",
    "tfp-nightly": "tensorflow-probability",
    "tensorflow-text-nightly": "tensorflow-text",
}

#: The first of each pair holds the same modules as the second, so only one can be installed.
TWINS = {"tensorflow-cpu": "tensorflow", "opencv-python-headless": "opencv-python"}

_SAME_AS_REPOSITORY = """
    chex clu distrax dm-haiku einops equinox etils flax gin-config jax jaxline jmp jraph
    ml-collections optax orbax rlax seqio transformers
"""
#: For a git URL: the name on the index of what that repository publishes.
PUBLISHED_AS = {
    **{name: name for name in _SAME_AS_REPOSITORY.split()},
    "commonlooputils": "clu",
    "haiku": "dm-haiku",
    "lm-evaluation-harness": "lm-eval",
}

_LEFT_OUT = {
    r"jaxlib|libtpu.*|jax-(cuda|rocm|metal).*|cloud-tpu-client": "--jax decides it",
    r"tensorflow-metal": "it is made for an older TensorFlow",
    r"nvidia-.*": "today's packages bring the CUDA libraries that they need",
    r"argparse|asyncio|dataclasses|enum34|functools32|futures|importlib|pathlib|pickle5|typing": (
        "it is part of Python now"
    ),
    r"keras-nightly|tf-estimator-nightly|tensorflow-estimator|tensorflow-io-gcs-filesystem": (
        "it was a part of the old TensorFlow"
    ),
    r"tensorflow-addons|tfa-nightly": "it was discontinued before today's TensorFlow",
    r"pkg-resources|pip|wheel": "it is a part of the old installer, not a dependency",
    r"jax-compat": "it is installed anyway",
}

#: What came with every old JAX or every old environment, so that nobody declared it.
TAKEN_FOR_GRANTED = ("absl-py", "numpy", "scipy", "setuptools", "six", "typing-extensions")

#: What a program cannot do without. Any other package is left out if no release of it works.
CENTRAL = frozenset(
    {"jax", "jaxlib", "numpy", "scipy", "flax", "dm-haiku", "optax", "chex", "equinox", "objax"}
    | {"tensorflow", "tensorflow-cpu", "transformers"}
)


def why_left_out(name: str) -> str | None:
    return next((why for names, why in _LEFT_OUT.items() if re.fullmatch(names, name)), None)
