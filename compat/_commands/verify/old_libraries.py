"""The environment for `verify`'s old side: a real old JAX with a program's own old libraries."""

import contextlib
import hashlib
import importlib.metadata
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

import filelock
import platformdirs
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..setup import exceptions, markers, reach
from ..setup.errors import SetupError
from ..setup.needs import gather
from ..setup.reading import OUR_REQUIREMENTS, Need, read_repository
from ..setup.reading.imports import DISTRIBUTIONS
from ..setup.uv import Release, Uv, UvError, build_tools, until
from . import old_jax

#: The recipe has chosen these to suit the old jaxlib.
_FROM_RECIPE = frozenset({"jax", "jaxlib", "numpy", "scipy", "ml-dtypes"})
#: Libraries rarely said which JAX they needed, so what is not pinned dates from soon after it.
_SOON_AFTER = timedelta(days=125)


@dataclass(frozen=True)
class Libraries:
    needs: tuple[Need, ...]
    constraints: tuple[Need, ...]
    #: Where the program's own modules are imported from.
    import_roots: tuple[Path, ...]
    #: The releases that `setup` has locked.
    locked: tuple[Need, ...] = ()
    #: What the program imports from outside its repository.
    modules: tuple[str, ...] = ()


def libraries_of(
    command: Sequence[str], is_module: bool, added: Sequence[Need], *, only_installed: bool
) -> Libraries:
    """What the program imports, in the releases that its repository asks for.

    With `only_installed`, a package that this Python lacks is taken to be one that the program
    does without.
    """
    home = Path.cwd() if is_module else Path(command[0]).resolve().parent
    around = reach.repository_around(home)
    # A driver takes the checkout that it runs as an argument.
    given = [Path(word) for word in command[1:] if word and len(word) < 256 and Path(word).is_dir()]
    folders = [*filter(reach.is_repository, given), *filter(None, [around])]
    repositories = [read_repository(folder) for folder in folders if any(folder.rglob("*.py"))]
    if command[0].endswith(".ipynb") and not is_module:  # its `pip install` lines have its pins
        repositories.insert(0, read_repository(around or home, Path(command[0]).resolve()))
    roots = tuple(root for repository in repositories for root in repository.import_roots)

    starts = [Path(command[0]).resolve()]
    if is_module:
        starts = reach.files_of(f"{command[0]}.__main__", [home, *roots])
    modules = reach.reached_modules(starts, [home, *roots]) if starts else {command[0]}
    python = Version("{}.{}.{}".format(*sys.version_info))
    wanted = [gather(markers.settled(each, each.date, python)) for each in repositories]
    declared = {name: need for each in reversed(wanted) for name, need in each.needs.items()}
    needs = {need.name: need for need in _needs_for(modules, declared, only_installed)}
    own = {name for repository in repositories for name in repository.own_names}
    needs = {name: need for name, need in needs.items() if name not in own | _FROM_RECIPE}
    needs.update({need.name: need for need in added})
    others = [need for each in wanted for need in (*each.constraints, *each.needs.values())]
    constraints = [
        replace(need, extras=frozenset())
        for need in others
        if need.specifier and need.name not in needs.keys() | _FROM_RECIPE
    ]
    chosen = {need.name for need in added} | _FROM_RECIPE
    locked = [
        need for need in _locked([Path(sys.prefix).parent, *folders]) if need.name not in chosen
    ]
    return Libraries(
        tuple(needs[name] for name in sorted(needs)),
        tuple(constraints),
        roots,
        tuple(locked),
        tuple(sorted(modules)),
    )


def _locked(folders: Sequence[Path]) -> Iterator[Need]:
    """Where `setup` had to take a newer release, its comment has the one of the old days."""
    files = [folder / OUR_REQUIREMENTS for folder in folders]
    for file in [file for file in files if file.is_file()][:1]:
        for line in file.read_text(encoding="utf-8-sig").splitlines():
            text, _, before = line.partition("  # was ")
            with contextlib.suppress(InvalidRequirement):  # a comment, or an option for pip
                requirement = Requirement(text)
                if before := before.partition(":")[0]:
                    requirement = Requirement(
                        requirement.name + "==" * before[0].isdigit() + before
                    )
                yield Need.of(requirement, str(file))


def _needs_for(modules: set[str], declared: dict[str, Need], only_installed: bool) -> list[Need]:
    installed = importlib.metadata.packages_distributions()
    needs = []
    for module in sorted(modules):
        top = module.partition(".")[0]
        if only_installed and top not in installed:
            continue
        here = [canonicalize_name(name) for name in installed.get(top, ())]
        known = next((d for m, d in DISTRIBUTIONS.items() if f"{module}.".startswith(f"{m}.")), [])
        # A package that was installed from a folder may be a stranger's on the index.
        from_index = [name for name in here if len(here) == 1 and _is_from_index(name)]
        names = [*known, *here, canonicalize_name(top)]
        if need := next((declared[name] for name in names if name in declared), None):
            needs.append(need)
        elif name := next(iter([*known, *from_index]), None):
            needs.append(Need(name, f"the import of {top}", inferred=True))
    return [need for need in needs if not exceptions.why_left_out(need.name)]


def _is_from_index(name: str) -> bool:
    return importlib.metadata.distribution(name).read_text("direct_url.json") is None


def old_python(release: str, libraries: Libraries, say: Callable[[str], None]) -> Path:
    """Made once, and then found in the user's cache."""
    cache = platformdirs.user_cache_path("jax-compat", ensure_exists=True)
    base = cache / f"jax-{release}"
    with filelock.FileLock(cache / f"jax-{release}.lock"):
        if not old_jax.is_built(base):
            say(f"building JAX {release} in {base}, which happens once")
        python = old_jax.build(release, base)
        if not (libraries.needs or libraries.import_roots):
            return python
        described = [
            sorted(map(str, part)) for part in vars(replace(libraries, modules=())).values()
        ]
        folder = Path(f"{base}-{hashlib.sha256(json.dumps(described).encode()).hexdigest()[:12]}")
        listed = folder / "requirements.txt"
        if not listed.exists():
            if libraries.needs:
                say(f"installing {', '.join(map(str, libraries.needs))} beside it")
            releases = _make(release, python, folder, libraries)
            listed.write_text("".join(f"{each}\n" for each in releases), encoding="utf-8")
    if libraries.needs:
        say(f"the libraries of the old JAX's environment are listed in {listed}")
    return folder / "bin/python"


def _make(release: str, python: Path, folder: Path, libraries: Libraries) -> list[Release]:
    shutil.rmtree(folder, ignore_errors=True)  # what an interrupted attempt has left
    with tempfile.TemporaryDirectory() as scratch:
        uv = Uv(Path(scratch))
        try:
            uv.run("venv", "--no-project", "--system-site-packages", "--python", python, folder)
            uv.python = str(folder / "bin/python")
            releases = _resolve(uv, release, libraries) if libraries.needs else []
            if releases:
                uv.install(releases, *build_tools())
        except UvError as error:
            raise SetupError(
                f"cannot install the program's libraries beside JAX {release}:\n{error}\n--with "
                "picks another release of a library, and --old-python takes a Python of your own."
            ) from None
    (site,) = folder.glob("lib/*/site-packages")
    roots = "".join(f"{root}\n" for root in libraries.import_roots)
    (site / "repository.pth").write_text(roots, encoding="utf-8")
    return releases


def _resolve(uv: Uv, release: str, libraries: Libraries) -> list[Release]:
    """As of the earliest day on which the pins can be met. Each try looks twice as far ahead."""
    released = datetime.fromisoformat(old_jax.RECIPES[release].released)
    wait, now = _SOON_AFTER, datetime.now(timezone.utc)
    asked = [need for need in (*libraries.constraints, *libraries.needs) if need.pin]
    pins = {need.name: need for need in (*asked, *_usable(uv, libraries.locked))}.values()
    exempt = [f"--exclude-newer-package={need.name}={now:%F}" for need in pins]
    while True:
        day = released.replace(tzinfo=timezone.utc) + wait
        options = [*until(day), *exempt, *build_tools()]
        try:
            found = uv.resolve(libraries.needs, options, excludes=_FROM_RECIPE, overrides=pins)
            return list(found.values())
        except UvError:
            if day > now:
                raise
            wait *= 2


def _usable(uv: Uv, locked: Sequence[Need]) -> Iterator[Need]:
    """The lock is for today's Python, and the old one may have no wheel of some release."""
    for need in locked:
        with contextlib.suppress(UvError):
            if need.url or (need.pin and uv.files([need], ["--only-binary=:all:"])):
                yield need
