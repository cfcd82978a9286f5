"""Finds the public names of one JAX that another has lost, and that the catalog lacks.

    python tools/vanished_names.py record names.json    under the older JAX
    python tools/vanished_names.py compare names.json   under the newer one

`compare` prints them, and exits with 1 if there are any.
"""

import argparse
import importlib
import json
import sys
import warnings
from pathlib import Path
from types import ModuleType

from compat._catalog import removals_of
from compat._jax import deprecated_names

#: Compilers for accelerators and bridges to other frameworks, which jax-compat does not restore.
OUT_OF_SCOPE = {"jax2tf", "mosaic", "pallas", "tools"}


def load(name):
    """The module, or None if it cannot be imported."""
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def public_modules(package):
    folder = Path(importlib.import_module(package).__file__).parent
    for file in sorted(folder.rglob("*.py")):
        parts = file.relative_to(folder.parent).with_suffix("").parts
        parts = parts[:-1] if parts[-1] == "__init__" else parts
        is_public = not any(part.startswith("_") or part in OUT_OF_SCOPE for part in parts)
        if is_public and (module := load(".".join(parts))):
            yield module


def public_names(module):
    """What a module offers, without the modules and the standard library's names that it uses."""
    for name, value in {**vars(module), **deprecated_names(module)}.items():
        origin = str(getattr(value, "__module__", "")).partition(".")[0]
        is_borrowed = isinstance(value, ModuleType) or origin in sys.stdlib_module_names
        if not (name.startswith("_") or is_borrowed):
            yield name


def record(package="jax"):
    return {module.__name__: sorted(public_names(module)) for module in public_modules(package)}


def vanished(recorded):
    """The paths that are gone and not in the catalog. A lost module is listed without its names."""
    known = {
        removal.path
        for removal in removals_of("module", "name")
        if removal.removed or removal.replaces
    }
    gone = []
    for module_name, names in recorded.items():
        if module := load(module_name):
            gone += [f"{module_name}.{name}" for name in names if not hasattr(module, name)]
        else:
            gone.append(module_name)
    return [path for path in gone if path not in known]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=("record", "compare"))
    parser.add_argument("file", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # a deprecated name has not vanished yet
    if arguments.action == "record":
        arguments.file.write_text(json.dumps(record()))
        return 0
    paths = vanished(json.loads(arguments.file.read_text()))
    print(f"Public names that are gone and not in the catalog: {len(paths)}", *paths, sep="\n  ")
    return 1 if paths else 0


if __name__ == "__main__":
    sys.exit(main())
