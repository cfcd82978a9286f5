"""Lists the names of JAX, public or private, that installed libraries mention and do not get.

    jax-compat run --as RELEASE jax_names.py FOLDER ...

It reads the source of the packages in each folder, apart from their tests, and runs none of it.
"""

import ast
import contextlib
import importlib
import sys
import warnings
from collections import defaultdict
from pathlib import Path


def mentioned(file):
    nodes, bound = list(ast.walk(ast.parse(file.read_bytes()))), {}
    for node in nodes:
        if isinstance(node, ast.Import):
            bound |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            bound |= {one.asname or one.name: f"{node.module}.{one.name}" for one in node.names}
    yield from bound.values()
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            if first in bound and rest.replace(".", "").isidentifier():
                yield f"{bound[first]}.{rest}"


def main(folders):
    warnings.simplefilter("ignore")
    users, missing = defaultdict(set), 0
    for folder in map(Path, folders):
        for file in folder.glob("*/**/*.py"):
            if "test" not in file.name and b"jax" in file.read_bytes():
                for path in mentioned(file):
                    if path.partition(".")[0] in ("jax", "jaxlib") and not path.endswith("*"):
                        users[path].add(file.relative_to(folder).parts[0])
    for path in sorted(users):
        try:
            owner, _, name = path.rpartition(".")
            exec(f"import {path}" if not owner else f"found.{name}", {"found": resolved(owner)})
        except (AttributeError, ImportError) as error:
            if resolved(path) is None and (resolved(owner) is not None or owner not in users):
                verdict = "refused" if "cannot bring it back" in str(error) else "unknown"
                missing += 1
                print(verdict, path, *sorted(users[path]))
    print(f"{missing} of {len(users)} names are missing")


def resolved(path):
    """An attribute wins over a submodule, as `jax.config` must."""
    owner, _, name = path.rpartition(".")
    with contextlib.suppress(AttributeError):
        return getattr(owner and resolved(owner), name)
    with contextlib.suppress(ImportError, ValueError):
        return importlib.import_module(path)


if __name__ == "__main__":
    main(sys.argv[1:])
