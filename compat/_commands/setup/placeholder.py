"""Lets the repository import a package that `setup` left out. Any use of it raises.

`setup` copies this file into the environment, so it imports nothing of ours.
"""

import functools
import json
import os
import sys
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any, NoReturn


class LeftOutError(ImportError):
    """No AttributeError, which `getattr` with a default would hide."""


def _refuse(path: str, package: str, is_probe: bool = False) -> NoReturn:
    """`pickle`, `inspect` and IPython probe for private names, and in all of `sys.modules`."""
    raise (AttributeError if is_probe else LeftOutError)(
        f"{path} cannot be used, because `jax-compat setup` left out {package}. "
        "requirements-jax-compat.txt says why."
    )


class _Name:
    """What `from module import name` gives."""

    def __init__(self, path: str, package: str) -> None:
        vars(self)["_about"] = path, package

    def __getattr__(self, name: str) -> NoReturn:
        path, package = vars(self)["_about"]
        _refuse(path, package, is_probe=name.startswith("_"))

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        _refuse(*vars(self)["_about"])


for _method in (  # noqa: SIM905
    "setattr setitem call getitem iter len bool int float index str eq lt gt add radd sub rsub "
    "mul rmul truediv rtruediv instancecheck subclasscheck mro_entries array"
).split():
    setattr(_Name, f"__{_method}__", _Name._refuse)


class _Module(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        if not (name.startswith("__") or isinstance(value, _Module)):  # as importing sets them
            vars(self)["__getattr__"](name)
        super().__setattr__(name, value)


class _Finder:
    """Comes last, so a package that is installed later takes its place."""

    def __init__(self, modules: dict[str, Any]) -> None:
        self._modules = modules
        self._made: dict[str, ModuleType] = {}

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        entry = self._modules.get(name.partition(".")[0])
        if not entry or not (importer := _importer(sys._getframe(1))):
            return None
        if not _is_one_of(importer, entry["files"]) or _is_guarded(importer):
            return None
        self._unlist_after_import(importer)
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def _unlist_after_import(self, importer: FrameType) -> None:
        """Einops, SciPy and others take a module in `sys.modules` for a package that works."""

        def watch(frame: FrameType, event: str, value: object) -> None:
            if event == "return" and frame.f_back is importer:
                sys.setprofile(None)
                for name in self._made:
                    sys.modules.pop(name, None)

        if sys.getprofile() is None:  # Python has no other hook for the end of an import
            sys.setprofile(watch)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return self._made.setdefault(spec.name, _Module(spec.name))

    def exec_module(self, module: ModuleType) -> None:
        entry = self._modules[module.__name__.partition(".")[0]]

        def get(name: str) -> _Name:
            path = f"{module.__name__}.{name}"
            if name.startswith("__") or not _is_import_statement(sys._getframe(1)):
                is_listed = module.__name__ in sys.modules
                _refuse(path, entry["package"], is_probe=name.startswith("_") or is_listed)
            return _Name(path, entry["package"])

        vars(module)["__getattr__"] = get


def _is_import_statement(frame: FrameType) -> bool:
    import opcode

    is_from = frame.f_code.co_code[frame.f_lasti] == opcode.opmap["IMPORT_FROM"]
    return is_from or frame.f_code.co_name == "_handle_fromlist"


def _importer(frame: FrameType | None) -> FrameType | None:
    while frame and frame.f_code.co_filename.startswith("<frozen importlib._bootstrap"):
        frame = frame.f_back
    return frame


def _is_guarded(frame: FrameType | None) -> bool:
    """Whether this import, or one that has led to it, has a fallback for a missing package."""
    while frame:
        if frame.f_lineno in _guarded_lines(frame.f_code.co_filename):
            return True
        frame = _importer(frame.f_back)
    return False


@functools.cache
def _guarded_lines(file: str) -> set[int]:
    import ast

    def is_fallback(handler: ast.ExceptHandler) -> bool:
        caught = ast.unparse(handler.type) if handler.type else "ImportError"
        goes_on = not any(isinstance(node, ast.Raise) for node in ast.walk(handler))
        return goes_on and ("ImportError" in caught or "ModuleNotFoundError" in caught)

    try:
        with open(file, "rb") as source:
            tree = ast.parse(source.read())
    except (OSError, SyntaxError, ValueError):
        return set()
    return {
        statement.lineno
        for node in ast.walk(tree)
        if isinstance(node, ast.Try) and any(map(is_fallback, node.handlers))
        for statement in node.body
        if isinstance(statement, ast.Import | ast.ImportFrom)
    }


def _is_one_of(frame: FrameType, files: list[str]) -> bool:
    """Other code has to see that the package is missing."""
    file = frame.f_code.co_filename
    is_cell = frame.f_globals.get("__name__") == "__main__" and "get_ipython" in frame.f_globals
    return is_cell or os.path.abspath(file).replace(os.sep, "/").endswith(tuple(files))


def install() -> None:
    with open(__file__.removesuffix(".py") + ".json", encoding="utf-8") as file:
        sys.meta_path.append(_Finder(json.load(file)))
