"""Finds the files of a repository that say what it needs, and puts together what they say."""

import ast
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from pathlib import Path

from packaging.utils import canonicalize_name

from ...._paths import is_environment
from ..errors import SetupError, some
from . import conda_files, pip_files, script_files, setuptools_files, toml_files
from .declarations import Declarations, Need, Role
from .imports import (
    DISTRIBUTIONS,
    ON_REQUEST,
    Import,
    attributes_used,
    imports_of,
    is_program,
    provides,
)
from .merging import contradictions, merged, optional_pins
from .own_modules import OwnModules, imported_at_top
from .sources import parse

#: What `setup` writes, and so does not read.
OUR_REQUIREMENTS = "requirements-jax-compat.txt"

_PROJECT_READERS = {
    "pyproject.toml": toml_files.read_pyproject,
    "setup.cfg": setuptools_files.read_setup_cfg,
    "setup.py": setuptools_files.read_setup_py,
    "Pipfile": toml_files.read_pipfile,
    "Pipfile.lock": toml_files.read_pipfile_lock,
}
_REQUIREMENTS = re.compile(r"(.*require[^/]*|(.*/)?requirements/[^/]*|reqs)\.(txt|in)", re.I)
_CONDA = re.compile(r"(.*[/_.-])?(environment|env|conda)([_.-][^/]*)?\.ya?ml", re.I)
_README = re.compile(r"(?i:readme|install)(\.md|\.rst)?")
_SCRIPT = re.compile(rf".*(\.sh|Dockerfile[^/]*)|{_README.pattern}")
_MAIN_SCRIPT = re.compile(r"(main|demo|example|(run|train)(_(?!.*(test|util|lib|state))\w+)?)\.py")
_FOR_DEVELOPERS = re.compile(
    r"(?<![a-z])(dev|develop|development|docs?|tests?|testing|lint|ci|examples?|extras?|optional"
    r"|docker|notebooks?|benchmarks?|build|third.party)(?![a-z])",
    re.I,
)


@dataclass(frozen=True)
class Repository:
    folder: Path
    #: What it declares or imports. A package appears once, or once for each marker.
    needs: tuple[Need, ...]
    #: The versions that it gives for packages that only others need, or under another marker.
    constraints: tuple[Need, ...]
    #: Of the last commit, or without git, of the newest source file.
    date: datetime
    #: The series of Python that it asks conda for, such as "3.8".
    python: str | None
    #: The folders from which its own modules are imported.
    import_roots: tuple[Path, ...]
    #: The distributions that it is itself.
    own_names: frozenset[str]
    #: The modules that it imports, and for which we know no distribution.
    unknown_imports: tuple[str, ...]
    #: What was passed over, in words for the user.
    notes: tuple[str, ...]
    #: The script that a user most likely starts with.
    script: str | None
    own_modules: OwnModules
    #: What it imports from outside, and the files that do.
    imports: Mapping[Import, tuple[str, ...]] = field(default_factory=dict)
    #: Every package that it names anywhere, needed or not.
    declared: frozenset[str] = frozenset()
    #: The names that it reads from each module that it imports.
    attributes: Mapping[str, set[str]] = field(default_factory=dict)
    #: The `module:function` that each of its commands calls.
    console_scripts: Mapping[str, str] = field(default_factory=dict)
    #: The files whose code was read.
    sources: tuple[str, ...] = ()

    def users_of(self, top: str) -> list[str]:
        """The files that import anything of this module."""
        return sorted({f for each, files in self.imports.items() if each.top == top for f in files})


def read_repository(
    folder: Path,
    script: Path | None = None,
    conda_names: Callable[[], Mapping[str, str]] = dict,
    also_imported: Sequence[str] = (),
    added: Sequence[Need] = (),
    with_notebooks: bool = False,
) -> Repository:
    """Raises SetupError if a file that is needed cannot be understood.

    Notebooks count if the other code only serves them, or if one is the `script` that is to run.
    `also_imported` and `added` are what `--import` and `--with` name.
    """
    root = folder.resolve()
    if not root.is_dir():
        raise SetupError(f"{folder} is not a folder")
    files = sorted(_files(root), key=lambda file: (len(file.parts), len(file.name), file))
    sources = [file for file in files if file.suffix == ".py"]
    if script and script.suffix not in (".py", ".ipynb"):
        sources.append(script)
    found = Declarations(root, projects=[root], conda_names=conda_names)
    trees = {file: parse(file) for file in sources if file.name != "setup.py"}
    code = {file: tree or ast.Module([], []) for file, tree in trees.items()}
    if broken := [found.label(file) for file, tree in trees.items() if not tree]:
        found.notes.append(f"not read, since this Python cannot parse them: {some(broken)}")
    notebooks = [file for file in files if file.suffix == ".ipynb"]
    if script:
        notebooks = [script] if script.suffix == ".ipynb" else []
    elif notebooks and not with_notebooks and _stands_alone(root, code):
        labels = some([*map(found.label, notebooks)])
        found.notes.append(f"not read: {labels}. `setup NOTEBOOK` installs for a notebook")
        notebooks = []
    sources += notebooks
    code |= {file: parse(file) or ast.Module([], []) for file in notebooks}
    for notebook in notebooks:
        script_files.read_script(notebook, Role.REQUIRED, found)
    # Of two optional lists, the one beside the script is the one for it.
    _read_declarations(
        sorted(files, key=lambda file: not script or file.parent not in script.parents), found
    )
    if not sources and not found.needs:
        raise SetupError(f"{folder} holds no Python code and no requirements")
    declared = {role: [need for its, need in found.needs if its is role] for role in Role}
    own = OwnModules(root, code, files)
    named = frozenset(need.name for _, need in found.needs) - found.own_names
    required = {need.name for need in [*declared[Role.REQUIRED], *added]}
    outside = imports_of(code, own, named | {need.name for need in added}, required)
    imports = {each: tuple(map(found.label, users)) for each, users in outside.items()}
    for each in (Import(module, None) for module in also_imported):
        imports[each] = (*imports.get(each, ()), ON_REQUEST)
    imported, unknown = _imported_needs(imports, declared)
    unknown = [top for top in unknown if not any(provides(need.name, top) for need in added)]
    needs = [
        need for need in declared[Role.REQUIRED] + imported if need.name not in found.own_names
    ]
    pins, unused = optional_pins(needs, declared[Role.CONSTRAINT], declared[Role.OPTIONAL])
    constraints = declared[Role.CONSTRAINT] + pins
    keys = {(need.name, need.marker) for need in needs}
    roots = [path for project in found.projects for path in (project / "src", project)]
    if root.name in unknown and _is_imported_from_outside(root, imports):
        unknown.remove(root.name)
        roots.append(root.parent)
        imports = {each: files for each, files in imports.items() if each.top != root.name}
    found.notes += [*contradictions(declared[Role.REQUIRED]), *unused]
    tops = sorted({top for tree in code.values() for top in imported_at_top(tree)})
    if above := [os.path.relpath(file, root) for file in filter(None, map(own.above, tops))]:
        found.notes.append(f"not read, since they are outside the folder: {some(above)}")
    scripts = [script] if script else [f for f in sources if _MAIN_SCRIPT.fullmatch(f.name)]
    return Repository(
        root,
        merged(needs + [need for need in constraints if (need.name, need.marker) in keys]),
        merged(need for need in constraints if (need.name, need.marker) not in keys),
        _date(root, sources or files),
        found.python,
        tuple(dict.fromkeys(path for path in roots if _is_import_root(path))),
        frozenset(found.own_names),
        tuple(unknown),
        tuple(dict.fromkeys(found.notes)),
        next(map(found.label, scripts + notebooks), None),
        own,
        imports,
        named,
        attributes_used(code.values()),
        found.console_scripts,
        tuple(map(found.label, code)),
    )


def read_arguments(texts: list[str]) -> tuple[Need, ...]:
    """Requirements that were typed on the command line."""
    found = Declarations(Path.cwd())
    for text in texts:
        found.add(text, found.root / "--with", Role.REQUIRED)
    if found.notes or found.projects:
        raise SetupError("--with takes a name or a URL; give a folder as `NAME @ file:///PATH`")
    return tuple(need for _, need in found.needs)


def _files(root: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not _is_foreign(Path(parent, name))]
        paths = (Path(parent, name) for name in names if name != OUR_REQUIREMENTS)
        yield from filter(Path.is_file, paths)


def _is_foreign(folder: Path) -> bool:
    return (
        is_environment(folder) or folder.name.startswith(".") or folder.name.endswith(".egg-info")
    )


def _stands_alone(root: Path, code: Mapping[Path, ast.Module]) -> bool:
    """Whether the code is a program or a library, and more than a notebook's helpers."""
    is_library = any((root / name).exists() for name in ("setup.py", "pyproject.toml"))
    return any(
        is_library or _MAIN_SCRIPT.fullmatch(file.name) or is_program(tree)
        for file, tree in code.items()
    )


def _is_imported_from_outside(root: Path, imports: Iterable[Import]) -> bool:
    """Whether the clone is itself the package of its name, and not a folder of examples for it."""
    parts = (
        part for each in imports if each.top == root.name for part in each.path.split(".")[1:2]
    )
    return any((root / n).exists() for p in ("__init__", *parts) for n in (p, f"{p}.py"))


def _is_import_root(folder: Path) -> bool:
    return folder.is_dir() and not (folder.name == "src" and (folder / "__init__.py").exists())


def _read_declarations(files: list[Path], found: Declarations) -> None:
    """The lists at the top count, or failing those the nearest one. Any other is optional."""
    root = found.root
    lists = [file for file in files if _is_list(found.label(file))]
    main = [file for file in lists if not _FOR_DEVELOPERS.search(found.label(file))]
    on_top = [file for file in main if file.parent in (root, root / "requirements")]
    # Beside requirements.txt, a requirements-tpu.txt is an alternative or an addition.
    plain = [file for file in on_top if file.stem in ("requirements", "environment")]
    for file in plain or on_top[:1]:
        _read_list(file, Role.REQUIRED, found)
    _read_projects(found)
    if main and not any(role is Role.REQUIRED for role, _ in found.needs):
        _read_list(main[0], Role.REQUIRED, found)
        _read_projects(found)
    for file in lists:
        _read_list(file, Role.OPTIONAL, found)
    for file in files:
        if _SCRIPT.fullmatch(found.label(file)):
            script_files.read_script(file, Role.OPTIONAL, found)
        elif file.parent == root and file.name in ("poetry.lock", "uv.lock"):
            toml_files.read_lock(file, found)
    for file in files:
        if _README.fullmatch(found.label(file)):
            script_files.read_mention_of_jax(file, found)


def _is_list(label: str) -> bool:
    return bool(_REQUIREMENTS.fullmatch(label) or _CONDA.fullmatch(label))


def _read_list(file: Path, role: Role, found: Declarations) -> None:
    if file.resolve() in found.files_read:
        return
    if file.suffix in (".yml", ".yaml"):
        conda_files.read_environment(file, role, found)
    elif conda_files.is_export(file):
        conda_files.read_export(file, role, found)
    else:
        pip_files.read_requirements(file, role, found)
    found.files_read.add(file.resolve())


def _read_projects(found: Declarations) -> None:
    for project in found.projects:  # which grows as one project points to another
        for name, read in _PROJECT_READERS.items():
            if (file := project / name).is_file() and file not in found.files_read:
                found.files_read.add(file)
                read(file, Role.REQUIRED, found)


def _imported_needs(
    imports: Mapping[Import, Sequence[str]], declared: dict[Role, list[Need]]
) -> tuple[list[Need], list[str]]:
    """What is imported and not required, and the modules that nothing is known to provide."""
    needs, unknown = [], []
    keys = {each.key: files for each, files in imports.items() if not each.is_standard}
    for module, files in sorted(keys.items()):
        if any(provides(need.name, module) for need in declared[Role.REQUIRED]):
            continue
        if optional := [need for need in declared[Role.OPTIONAL] if provides(need.name, module)]:
            same = [need for need in optional if need.name == canonicalize_name(module)]
            needs.append(replace((same or optional)[0], inferred=True))
        elif module in DISTRIBUTIONS:
            needs.append(Need(DISTRIBUTIONS[module][0], f"an import in {files[0]}", inferred=True))
        else:
            unknown.append(module)
    on_top = [need for need in declared[Role.OPTIONAL] if "/" not in need.source]
    if not any(need.name == "jax" for need in [*declared[Role.REQUIRED], *needs]):
        needs += [need for need in on_top if need.name == "jax" and need.pin][:1]
    return needs, unknown


def _date(root: Path, files: list[Path]) -> datetime:
    """An archive of a commit gives every file that commit's time."""
    # Checking a signature would start the program that the repository's config names.
    command = ["git", "log", "-1", "--no-show-signature", "--format=%ct", "--", "."]
    log = shutil.which("git") and subprocess.run(command, cwd=root, capture_output=True).stdout
    seconds = int(log) if log else max(file.stat().st_mtime for file in files)
    return datetime.fromtimestamp(int(seconds), timezone.utc)
