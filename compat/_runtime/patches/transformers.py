"""Hugging Face's transformers."""

from collections.abc import Callable
from typing import Any

from ..patcher import UNCHANGED, wrapping


@wrapping
def lift_upper_bound(today: Callable, requirement: str, *args: Any, **kwargs: Any) -> Any:
    if not requirement.startswith("tokenizers"):
        return UNCHANGED
    lower = ",".join(bound for bound in requirement.split(",") if not bound.startswith("<"))
    return today(lower.replace("==", ">="), *args, **kwargs)
