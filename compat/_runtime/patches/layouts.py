"""`jax.experimental.layout`."""

import inspect
from typing import Any

from ..patcher import Patcher


def take_both_meanings(patcher: Patcher) -> None:
    """Old and new Orbax both use the name."""
    layout = patcher.module
    today = layout.Layout

    class Either(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            if "major_to_minor" in kwargs or (args and isinstance(args[0], tuple | list)):
                return today(*args, **kwargs)
            patcher.record()
            if "device_local_layout" in kwargs:
                args = (kwargs.pop("device_local_layout"), *args)
            return layout.Format(*args, **kwargs)

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, today)

        def __getattr__(cls, name: str) -> Any:
            return getattr(today, name)

    traits = {"__module__": layout.__name__, "__signature__": inspect.signature(today)}
    patcher.set(layout, "Layout", Either("Layout", (), traits))
