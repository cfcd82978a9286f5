"""Load one of JAX's old test files, unedited, on a JAX whose internals have moved on."""

import ast
import contextlib
import functools
import inspect
import math
import types
import unittest
import warnings
from collections import defaultdict

from . import jtu

#: What the files import from JAX's private modules and the selected tests really use.
PRIVATE_NAMES = {
    "jtu": jtu,
    "curry": lambda function: functools.partial(functools.partial, function),
    "prod": math.prod,
    "unzip2": lambda pairs: tuple(zip(*pairs)) or ((), ()),
    "xla_extension_version": 92,
    "xla_client": types.SimpleNamespace(
        OpSharding=types.SimpleNamespace(Type=types.SimpleNamespace(MANUAL=True))
    ),
}


def load_methods(path, wanted):
    """Each wanted `Class.method`, with its cases in every class that has or inherits it."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    methods = {}
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            tests = {f"{node.name}.{item.name}": item for item in node.body if _is_test(item)}
            methods.update({name: [] for name in tests if wanted(name)})
            unwanted = [item for name, item in tests.items() if not wanted(name)]
            node.body = [item for item in node.body if item not in unwanted] or [
                ast.copy_location(ast.Pass(), node)
            ]

    cases = _cases_by_method(_execute(tree, path))
    return {name: cases[name] for name in methods}


def _is_test(node):
    return isinstance(node, ast.FunctionDef) and node.name.startswith("test")


def _execute(tree, path):
    """Run the file a statement at a time, so that a missing internal fails only its users."""
    namespace = {"__name__": path.stem}
    for statement in _one_name_per_import(tree.body):
        with contextlib.suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            exec(compile(ast.Module([statement], []), str(path), "exec"), namespace)
        namespace.update(PRIVATE_NAMES)
    return namespace


def _one_name_per_import(statements):
    for statement in statements:
        if not isinstance(statement, ast.ImportFrom):
            yield statement
            continue
        for alias in statement.names:
            if (alias.asname or alias.name) not in PRIVATE_NAMES:
                yield ast.copy_location(ast.ImportFrom(statement.module, [alias], 0), statement)


def _cases_by_method(namespace):
    cases = defaultdict(list)
    for value in namespace.values():
        if isinstance(value, type) and issubclass(value, unittest.TestCase):
            for name in unittest.defaultTestLoader.getTestCaseNames(value):
                cases[inspect.unwrap(getattr(value, name)).__qualname__].append(value(name))
    return cases
