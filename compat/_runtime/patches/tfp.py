"""The JAX substrate of TensorFlow Probability."""

import sys
from collections.abc import Callable
from typing import Any

from ..patcher import UNCHANGED, Patcher


def narrow_salt(patcher: Patcher) -> None:
    def fold_in(today: Callable, seed: Any, salt: Any) -> Any:
        return today(seed, salt % 2**32) if type(salt) is int else UNCHANGED

    patcher.wrap(fold_in, (patcher.module, "fold_in"))


def keep_own_signatures(patcher: Patcher) -> None:
    """TFP for TensorFlow needs the NumPy backend's copies, and both backends have to agree."""
    of_numpy = sys.modules.get("tensorflow_probability.python.internal.backend.numpy._utils")
    if of_numpy is not patcher.module and getattr(of_numpy, "can_copy_docstring", False):
        return
    in_use = any(f"tensorflow_probability.substrates.{s}" in sys.modules for s in ("jax", "numpy"))
    if in_use and hasattr(patcher.module, "can_copy_docstring"):
        patcher.set(patcher.module, "can_copy_docstring", False)
