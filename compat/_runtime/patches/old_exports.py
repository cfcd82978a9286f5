"""The recorded names of old releases that the catalog has no entry for. See docs/extensions.md."""

import functools
from collections.abc import Callable
from typing import Any

from packaging.version import Version

from ..._catalog.exports import CHANGED, PRIVATE_TWINS
from ..._settings import settings
from ..patcher import Patcher
from .removed_names import names_of


def serve(patcher: Patcher) -> None:
    module = patcher.module
    names = names_of(patcher)
    patcher.set(names, "accounting", functools.partial(_look_up, patcher, names.hidden))
    for name in CHANGED.get(module.__name__, "").split():
        if name in vars(module):
            patcher.set_item(names.hidden, name, vars(module)[name])
            patcher.delete(module, name)


def _look_up(patcher: Patcher, hidden: dict, name: str, find: Callable[[str], Any]) -> Any:
    if name.startswith("_"):
        return find(name)
    from .. import accounting  # only now, as most programs never ask for such a name

    module = PRIVATE_TWINS.get(patcher.module.__name__, patcher.module.__name__)
    release = settings.old_version or Version("0")
    try:
        today = find(name)
    except AttributeError:
        is_twin = module != patcher.module.__name__
        if name in hidden or not accounting.is_ours(module, name, is_twin):
            raise
        found = accounting.account_for_missing(module, name, release)
    else:
        found = accounting.account_for_present(module, name, release, today)
        if found.value is today:
            return today
    patcher.record()
    return found.served()
