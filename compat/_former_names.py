"""Where the objects have gone whose module a pickle of release 0.2.0 may name."""

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

#: For each former module, its names and the `module:name` that each has now.
_FORMER = {
    "_revival.behaviours": {},
    "_revival.behaviours.transforms": {"_GivenNumpy": "_revival.patches.transforms:_GivenNumpy"},
    "_revival.forms": {"_has_named_shape": "_revival.patches.old_calls:_has_named_shape"},
    "_revival.mends": {},
    "_revival.mends.libraries": {"_default_device_assignment": "_revival.patches.flax:_assignment"},
    "_revival.mends.optax_states": {
        "FactoredParameterStats": "_revival.patches.optax:FactoredParameterStats"
    },
}


def _find(names: dict[str, str], name: str) -> Any:
    if name not in names:
        raise AttributeError(name)
    module, _, present_name = names[name].partition(":")
    return getattr(importlib.import_module(f"{__package__}.{module}"), present_name)


for _path, _names in _FORMER.items():
    _module = sys.modules[f"{__package__}.{_path}"] = ModuleType(f"{__package__}.{_path}")
    vars(_module).update(__path__=[], __getattr__=functools.partial(_find, _names))
