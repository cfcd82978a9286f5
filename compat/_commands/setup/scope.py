"""What one script needs of its repository."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from . import reach
from .errors import SetupError
from .reading import Need, Repository
from .reading.imports import DISTRIBUTIONS, ON_REQUEST, WELL_KNOWN, provides
from .reading.sources import parse

_TEST = re.compile(r"(.*/)?(tests?/.*|(test_[^/]*|[^/]*_test|conftest)\.py)")


def split(path: Path) -> tuple[Path, Path | None]:
    """The repository, and the script if the path is one."""
    if not path.is_file():
        return path, None
    if path.suffix not in (".py", ".ipynb") and not _is_python_program(path):
        raise SetupError(f"{path} is not a folder, a Python file or a notebook")
    script = path.parent.resolve() / path.name
    if Path.cwd() in script.parents and reach.is_repository(Path.cwd()):
        return Path.cwd(), script
    return reach.repository_around(script.parent) or script.parent, script


def _is_python_program(file: Path) -> bool:
    """A list of packages, one on each line, is valid Python too, but it imports nothing."""
    tree = parse(file) or ast.Module([], [])
    return any(isinstance(node, ast.Import | ast.ImportFrom) for node in ast.walk(tree))


def _reached(repository: Repository, scripts: Sequence[Path]) -> tuple[set[Path], set[str]]:
    """A module of the repository in another folder may be found by a change to `sys.path`."""
    roots = [*dict.fromkeys(script.parent for script in scripts), *repository.import_roots]
    outside = {each.top for each in repository.imports} | DISTRIBUTIONS.keys()
    while True:
        reached, modules = reach.reached(scripts, roots)
        tops = {module.partition(".")[0] for module in modules} - outside
        folders = {folder for top in tops for folder in repository.own_modules.folders_with(top)}
        if folders <= {*roots}:
            return reached, modules
        roots += folders


def tests_of(repository: Repository) -> set[str]:
    """The test files that no other code imports. Where there is no other, they are the program."""
    tests = {file for file in repository.sources if _TEST.fullmatch(file)}
    others = [repository.folder / file for file in repository.sources if file not in tests]
    if not (tests and others):
        return set()
    reached, _ = _reached(repository, others)
    return {file for file in tests if repository.folder / file not in reached}


def narrowed(repository: Repository, script: Path) -> Repository:
    """What the script does not reach still has its version, in case another package needs it."""
    reached, modules = _reached(repository, [script])
    inside = [file for file in reached if repository.folder in file.parents]
    files = {ON_REQUEST, *(file.relative_to(repository.folder).as_posix() for file in inside)}
    imports = {
        each: here
        for each, users in repository.imports.items()
        if (here := tuple(file for file in users if file in files))
    }
    of_packages = [each for each in imports if not each.is_standard]
    modules |= {each.module for each in of_packages}
    tops = {module.partition(".")[0] for module in modules}
    names = [need.name for need in repository.needs]
    is_explained = all(any(provides(name, each.key) for name in names) for each in of_packages)
    keys = tops | {each.key for each in of_packages}
    all_keys = {each.key for each in repository.imports if not each.is_standard}

    def is_needed(need: Need) -> bool:
        if need.name == "jax" or need.source in files or any(provides(need.name, k) for k in keys):
            return True
        # A package's name need not resemble its module's.
        is_for_others = any(provides(need.name, key) for key in all_keys)
        return not (is_explained or is_for_others or need.name in WELL_KNOWN)

    return replace(
        repository,
        needs=tuple(filter(is_needed, repository.needs)),
        constraints=(*repository.constraints, *(n for n in repository.needs if not is_needed(n))),
        imports=imports,
        unknown_imports=tuple(name for name in repository.unknown_imports if name in tops),
    )
