"""Load one of JAX's old test files, unedited, on a JAX whose internals have moved on."""

import ast
import contextlib
import inspect
import traceback
import unittest
import warnings
from collections import defaultdict
from dataclasses import dataclass, field

from . import source


@dataclass
class TestFile:
    #: The cases of each `Class.method`, in every class that has or inherits it.
    cases: dict[str, list[unittest.TestCase]] = field(default_factory=lambda: defaultdict(list))
    #: The top-level statements that raised, each as its line and error.
    obstacles: list[str] = field(default_factory=list)
    #: The traceback of each class or `Class.method` that could not be defined.
    undefined: dict[str, str] = field(default_factory=dict)

    @contextlib.contextmanager
    def defining(self, method):
        try:
            yield
        except Exception:
            self.undefined[method] = traceback.format_exc()


def load(path, wanted, replacement):
    """Define the `wanted` methods. `replacement(path)` is what an import binds, or None."""
    tree, file = source.parse(path), TestFile()
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            node.body = [_guarded(node.name, item, wanted) for item in node.body]
    tree.body += ast.parse("if 'setUpModule' in globals(): setUpModule()").body

    # A statement at a time, so that a missing internal fails only its users.
    namespace = {"__name__": path.stem, "__file__": str(path), "_defining": file.defining}
    for statement in _one_name_per_import(tree.body):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                _execute(statement, path, namespace, replacement)
        except Exception as error:
            # An ImportError ends with the module's path.
            file.obstacles.append(f"line {statement.lineno}: {str(error).split(' (/')[0]}")
            if isinstance(statement, ast.ClassDef):
                file.undefined[statement.name] = traceback.format_exc()

    methods = source.methods(source.parse(path))
    for value in namespace.values():
        if isinstance(value, type) and issubclass(value, unittest.TestCase):
            for name in unittest.defaultTestLoader.getTestCaseNames(value):
                file.cases[_method_of(value, name, methods)].append(value(name))
    return file


def _guarded(owner, item, wanted):
    """A test whose decorator raises must not take its class with it."""
    if not source.is_test(item):
        return item
    method = f"{owner}.{item.name}"
    (guard,) = ast.parse(f"with _defining({method!r}): pass").body
    if method in wanted:
        guard.body = [item]
    return guard


def _one_name_per_import(statements):
    for statement in statements:
        if not isinstance(statement, ast.ImportFrom):
            yield statement
            continue
        for alias in statement.names:
            yield ast.copy_location(ast.ImportFrom(statement.module, [alias], 0), statement)


def _execute(statement, path, namespace, replacement):
    if isinstance(statement, ast.ImportFrom):
        (alias,) = statement.names
        if (value := replacement(f"{statement.module}.{alias.name}")) is not None:
            namespace[alias.asname or alias.name] = value
            return
    exec(compile(ast.Module([statement], []), str(path), "exec"), namespace)


def _method_of(owner, case, methods):
    own_name = inspect.unwrap(getattr(owner, case)).__qualname__
    if own_name in methods:
        return own_name
    # A decorator has hidden the function. A case's name still starts with that of its method.
    for length in range(len(case), 0, -1):
        for base in owner.__mro__:
            if (method := f"{base.__name__}.{case[:length]}") in methods:
                return method
    return own_name
