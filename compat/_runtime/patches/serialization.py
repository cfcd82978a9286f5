"""`jax.experimental.array_serialization`."""

from collections.abc import Callable
from typing import Any

from ..patcher import Patcher


def metadata_with_dtype(patcher: Patcher) -> None:
    from ...legacy.gda_serialization import _get_metadata

    def metadata(today: Callable, arr: Any) -> dict:
        return {**today(arr), "dtype": _get_metadata(arr)["dtype"]}

    patcher.wrap(metadata, (patcher.module, "_get_metadata"))
