"""Tells the repository's own modules from packages of the same name."""

import ast
import functools
from collections.abc import Iterable, Mapping
from pathlib import Path


class OwnModules:
    def __init__(self, root: Path, trees: Mapping[Path, ast.Module], files: Iterable[Path]) -> None:
        self._root = root
        self._all_folders = {root, *(up for f in files for up in f.parents if root in up.parents)}
        self._trees = list(trees.values())
        self._folders: dict[str, set[Path]] = {}
        for file, tree in trees.items():
            for path in (file.with_suffix(""), *file.parents):
                # A `loggers/wandb.py` that imports `wandb` does not mean itself.
                is_deep = path not in file.parents and path.parent != root
                is_wrapper = is_deep and path.name in imported_at_top(tree)
                if root in path.parents and file.suffix != ".ipynb" and not is_wrapper:
                    self._folders.setdefault(path.name, set()).add(path.parent)

    @functools.cached_property
    def _may_change_path(self) -> bool:
        return any(map(_uses_sys_path, self._trees))

    def folders_with(self, module: str) -> set[Path]:
        return self._folders.get(module, set())

    def is_found(self, module: str, importer: Path) -> bool:
        """Whether Python finds it before any installed package."""
        beside = [] if _is_package(importer.parent) else [importer.parent]
        return bool(self.folders_with(module) & {self._root, self._root / "src", *beside})

    def may_be(self, module: str, importer: Path) -> bool:
        """Whether it is in a folder that some way of starting the program has on `sys.path`."""
        return bool(self.above(module)) or any(
            folder in importer.parents or not _is_package(folder) or self._may_change_path
            for folder in self.folders_with(module)
        )

    def above(self, module: str) -> Path | None:
        """The file that `sys.path.append("..")` would bring."""
        folders = self._root.parents[:2]
        files = (up / (module + end) for up in folders for end in (".py", "/__init__.py"))
        found = (file for file in files if file.is_file() and file.parent != self._root)
        return next((file for file in found if self._may_change_path), None)

    def has_trace_of(self, module: str) -> bool:
        """Also an empty submodule, a Cython file or the package that the repository lies in."""
        paths = (path for folder in self._all_folders for path in folder.glob(f"{module}*"))
        around = filter(_is_package, (self._root, *self._root.parents))
        return bool(self.folders_with(module)) or any(
            path.name.partition(".")[0] == module and path.suffix not in (".py", ".ipynb")
            for path in (*paths, *around)
        )


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").exists()


def _uses_sys_path(tree: ast.Module) -> bool:
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name("sys") | ast.Attribute(_, "sys"), "path"):
                return True
            case ast.ImportFrom("sys", names) if any(alias.name == "path" for alias in names):
                return True
    return False


def imported_at_top(tree: ast.Module) -> set[str]:
    modules = [a.name for s in tree.body if isinstance(s, ast.Import) for a in s.names]
    modules += [s.module or "" for s in tree.body if isinstance(s, ast.ImportFrom) and not s.level]
    return {module.partition(".")[0] for module in modules}
