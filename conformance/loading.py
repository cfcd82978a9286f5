"""Load one of JAX's old test files, unedited, on a JAX whose internals have moved on."""

import ast
import inspect
import unittest
import warnings
from collections import defaultdict
from dataclasses import dataclass

from .private_names import supplied


@dataclass
class TestFile:
    #: Every `Class.method` of the file, with its cases in each class that has or inherits it.
    methods: dict[str, list[unittest.TestCase]]
    #: The top-level statements that raised, each as its line and error.
    obstacles: list[str]


def load(path, wanted):
    """Only the methods that are `wanted` get defined, as a decorator can fail a whole class."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    names = []
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            tests = {f"{node.name}.{item.name}": item for item in node.body if _is_test(item)}
            names += tests
            unwanted = [item for name, item in tests.items() if not wanted(name)]
            kept = [item for item in node.body if item not in unwanted]
            node.body = kept or [ast.copy_location(ast.Pass(), node)]

    namespace, obstacles = _execute(tree, path)
    cases = _cases_by_method(namespace)
    return TestFile({name: cases[name] for name in names}, obstacles)


def _is_test(node):
    return isinstance(node, ast.FunctionDef) and node.name.startswith("test")


def _execute(tree, path):
    """Run the file a statement at a time, so that a missing internal fails only its users."""
    namespace, obstacles = {"__name__": path.stem}, []
    for statement in _one_name_per_import(tree.body):
        if stand_in := _stand_in(statement):
            namespace.update(stand_in)
            continue
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                exec(compile(ast.Module([statement], []), str(path), "exec"), namespace)
        except Exception as error:
            # An ImportError ends with the module's path.
            obstacles.append(f"line {statement.lineno}: {str(error).split(' (/')[0]}")
    return namespace, obstacles


def _one_name_per_import(statements):
    for statement in statements:
        if not isinstance(statement, ast.ImportFrom):
            yield statement
            continue
        for alias in statement.names:
            yield ast.copy_location(ast.ImportFrom(statement.module, [alias], 0), statement)


def _stand_in(statement):
    """What an import binds, if the harness has to supply it."""
    if not isinstance(statement, ast.ImportFrom):
        return {}
    (alias,) = statement.names
    value = supplied().get(f"{statement.module}.{alias.name}")
    return {} if value is None else {alias.asname or alias.name: value}


def _cases_by_method(namespace):
    cases = defaultdict(list)
    for value in namespace.values():
        if isinstance(value, type) and issubclass(value, unittest.TestCase):
            for name in unittest.defaultTestLoader.getTestCaseNames(value):
                cases[inspect.unwrap(getattr(value, name)).__qualname__].append(value(name))
    return cases
