"""Records what real releases of JAX offered in the modules that libraries were built on.

    python tools/old_exports.py PYTHON ...

Give a Python for each release, oldest first. It writes compat/_catalog/old_exports.txt, whose
format compat/_catalog/exports.py describes. It works on Python 3.9, since it runs in each of them.
"""

import importlib
import inspect
import json
import subprocess
import sys
import warnings
from collections import defaultdict

#: Where an object of Python's is looked for, since it does not always say where it is from.
LENDERS = """
    typing typing_extensions collections collections.abc __future__ builtins abc contextlib copy
    dataclasses enum functools itertools operator warnings weakref
"""


def parameters(function):
    """Such as `x,axis=,*,keep=`."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return "?"
    words, is_starred = [], False
    for name, one in signature.parameters.items():
        if one.kind is one.KEYWORD_ONLY and not is_starred:
            words.append("*")
        is_starred |= one.kind in (one.KEYWORD_ONLY, one.VAR_POSITIONAL)
        stars = {one.VAR_POSITIONAL: "*", one.VAR_KEYWORD: "**"}.get(one.kind, "")
        words.append(stars + name + "=" * (one.default is not one.empty))
    return ",".join(words)


def describe(name, value):
    """Its kind, origin and detail."""
    if inspect.ismodule(value):
        return "module", value.__name__, ""
    for lender in LENDERS.split():
        for alias in (name, getattr(value, "__name__", name)):
            if value is not None and getattr(sys.modules.get(lender), alias, None) is value:
                return "borrowed", f"{lender.replace('_extensions', '')}.{alias}", ""
    if repr(type(value)).startswith(
        ("<class 'typing.", "<class 'types.Union", "<class 'types.Gen")
    ):
        return "annotation", "", ""
    origin = str(getattr(value, "__module__", "")).removeprefix("jax.").removeprefix("_src.")
    if inspect.isclass(value):
        return "class", origin, ""
    if hasattr(value, "bind") and hasattr(value, "multiple_results"):
        return "primitive", "", value.name.replace(" ", "_")
    if callable(value):
        return "function", origin, parameters(value)
    is_table = isinstance(value, (dict, set, list)) or hasattr(value, "__setitem__")
    return ("table", "", "") if is_table else ("value", "", type(value).__name__)


def offered(paths):
    warnings.simplefilter("ignore")
    found = {}
    for path in paths:
        try:
            module = importlib.import_module(path)
        except ImportError:
            continue
        deprecated = vars(module).get("_deprecations", {})
        served = {name: entry[1] for name, entry in deprecated.items() if entry[1] is not None}
        names = {**served, **vars(module)}
        found[path] = {name: describe(name, names[name]) for name in names if name[0] != "_"}
    return sys.modules["jax"].__version__, found


def main(pythons):
    from compat._catalog.exports import MODULES, RECORD

    history = {module: defaultdict(list) for module in sorted(MODULES)}
    for python in pythons:
        output = subprocess.check_output([python, __file__, "--list", *MODULES])
        release, found = json.loads(output)
        for module, names in found.items():
            for name, description in names.items():
                forms = history[module][name]
                if not forms or forms[-1][2:] != description:
                    forms.append([release, release, *description])
                forms[-1][1] = release
    with RECORD.open("w", encoding="utf-8") as file:
        for module, names in history.items():
            print(f"[{module}]", file=file)
            for name in sorted(names):
                print(name, *map(":".join, names[name]), file=file)


if __name__ == "__main__":
    if sys.argv[1] == "--list":
        print(json.dumps(offered(sys.argv[2:])))
    else:
        main(sys.argv[1:])
