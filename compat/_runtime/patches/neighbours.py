"""Compiled packages that old programs use for settings, logs and plots."""

from collections.abc import Callable
from typing import Any

from ..patcher import UNCHANGED, Patcher


def default_yaml_loader(patcher: Patcher) -> None:
    def load(today: Callable, stream: Any, Loader: Any = None) -> Any:
        return today(stream, patcher.module.FullLoader) if Loader is None else UNCHANGED

    patcher.wrap(load)


def pandas_methods(patcher: Patcher) -> None:
    for kind in (patcher.module.DataFrame, patcher.module.Series):
        for old, new in (("append", "_append"), ("iteritems", "items")):
            if not hasattr(kind, old) and hasattr(kind, new):
                patcher.set(kind, old, getattr(kind, new))


def seaborn_styles(patcher: Patcher) -> None:
    styles = patcher.module.library
    for name, style in list(styles.items()):
        if (old := name.replace("seaborn-v0_8", "seaborn")) not in styles:
            patcher.set_item(styles, old, style)
