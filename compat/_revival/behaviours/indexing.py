"""Indices that are out of range."""

from collections.abc import Callable
from typing import Any

from .restoration import UNCHANGED, Restoration


def take_clips(restoration: Restoration) -> None:
    def take(today: Callable, *args: Any, **kwargs: Any) -> Any:
        if len(args) > 4 or kwargs.get("mode") is not None:
            return UNCHANGED
        return today(*args, **{**kwargs, "mode": "clip"})

    restoration.wrap(take)
