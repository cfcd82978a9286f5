"""The installed JAX's functions for meshes with explicit axes, wherever it keeps them."""

import importlib
from collections.abc import Callable
from typing import Any

import jax

from .release import JAX


def _require_explicit_axes() -> None:
    if JAX < (0, 5, 1):
        raise NotImplementedError(
            f"Explicit sharding needs JAX 0.5.1 or later, and this is JAX {jax.__version__}."
        )


def mesh_context(mesh: Any) -> Any:
    _require_explicit_axes()
    return getattr(jax.sharding, "set_mesh" if JAX >= (0, 7, 1) else "use_mesh")(mesh)


def explicit_sharding_function(name: str) -> Callable[..., Any]:
    _require_explicit_axes()
    home = "jax.sharding" if JAX >= (0, 7) else "jax.experimental.shard"
    return getattr(importlib.import_module(home), name)


def in_todays_spelling(keywords: dict[str, Any]) -> dict[str, Any]:
    """`out_shardings` and `in_shardings` lost their last letter in JAX 0.6.1."""
    ending = "sharding" if JAX >= (0, 6, 1) else "shardings"
    spelling = {
        f"{side}_{given}": f"{side}_{ending}"
        for side in ("in", "out")
        for given in ("sharding", "shardings")
    }
    return {spelling.get(keyword, keyword): value for keyword, value in keywords.items()}
