"""Which releases of the libraries need no runner, and what changes on the way to them."""

from dataclasses import dataclass

from packaging.version import Version

#: By distribution: from each JAX on, the lowest release that passes a small check without the
#: runner. tests/downstream/libraries/lowest.py measures this, for JAX 0.4.38 to 0.12.2.
_LOWEST = {
    "chex": {"0.4": "0.1.84"},
    "optax": {"0.4": "0.1.5"},
    "dm-haiku": {"0.4": "0.0.13", "0.6": "0.0.14", "0.8": "0.0.15", "0.11": "0.0.17"},
    "flax": {"0.4": "0.10.0", "0.10": "0.12.7"},
}


def lowest_release(distribution: str, jax: Version) -> Version | None:
    known = _LOWEST.get(distribution, {}).items()
    return max((Version(low) for since, low in known if Version(since) <= jax), default=None)


@dataclass(frozen=True)
class LibraryChange:
    distribution: str
    #: The first release with the change.
    release: str
    #: A regular expression for a line that may meet it.
    sign: str
    advice: str


_DICTS = "init and apply return a dict, and no FrozenDict"
# fmt: off
LIBRARY_CHANGES = [
    LibraryChange("flax", "0.4.0", r"\bflax\.nn\b|from flax import .*(?<!as )\bnn\b",
                  "flax.nn is gone: use flax.linen"),
    LibraryChange("flax", "0.6.0", r"\bflax\.optim\b|from flax import .*\boptim\b",
                  "flax.optim is gone: use Optax, with flax.training.train_state"),
    LibraryChange("flax", "0.6.0", r"\.apply_gradient\(|\bopt(imizer)?\w*\.target\b",
                  "flax.optim is gone: keep the parameters beside Optax's state"),
    LibraryChange("flax", "0.7.1", r"\.unfreeze\(\)",
                  f"{_DICTS}: write flax.core.unfreeze(x)"),
    LibraryChange("flax", "0.7.1", r"\w, *\w+ *=.*\.pop\( *['\"]",
                  f"{_DICTS}: for a pair, write flax.core.pop(x, key)"),
    LibraryChange("flax", "0.7.1", r"\.copy\( *(\{|add_or_replace)",
                  f"{_DICTS}: write flax.core.copy(x, changes)"),
    LibraryChange("flax", "0.7.1", r"\b(FrozenDict|freeze)\(|isinstance\(.*FrozenDict",
                  f"{_DICTS}: their trees do not match, so freeze both or neither"),
    LibraryChange("flax", "0.6.9", r"\bcheckpoints\.save_checkpoint\(",
                  "checkpoints are written by Orbax, which needs an absolute path"),
    LibraryChange("dm-haiku", "0.0.6", r"\bFlatMap(ping)?\b",
                  "init returns plain dicts, and no FlatMapping"),
    LibraryChange("optax", "0.0.91", r"opt(imizer)?_?state\W*\[-?\d+\] *=[^=]",
                  "a chain's state is a tuple: build a new one instead of assigning into it"),
]
