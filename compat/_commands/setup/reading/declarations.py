"""What the reader of each kind of file fills in."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from ..errors import SetupError

#: The name is that of a file in one folder, and extras may follow the function.
_CONSOLE_SCRIPT = re.compile(r"(\w[\w.+-]*)\s*=\s*([\w.]+)\s*:\s*([\w.]+)\s*(\[.*\])?")


@dataclass(frozen=True)
class Need:
    """One requirement, and where it stands."""

    #: The distribution's normalised name.
    name: str
    source: str
    specifier: SpecifierSet = field(default_factory=SpecifierSet)
    extras: frozenset[str] = frozenset()
    url: str | None = None
    #: An environment marker, which is left for whoever knows the environment.
    marker: str | None = None
    #: Whether it is our inference that the package is needed, and that PyPI has it by this name.
    inferred: bool = False

    @classmethod
    def of(cls, requirement: Requirement, source: str, inferred: bool = False) -> "Need":
        return cls(
            canonicalize_name(requirement.name),
            source,
            requirement.specifier,
            frozenset(map(canonicalize_name, requirement.extras)),
            requirement.url,
            str(requirement.marker) if requirement.marker else None,
            inferred,
        )

    @property
    def pin(self) -> str | None:
        """The one version that it allows, if there is just one."""
        exact = (s.version for s in self.specifier if s.operator in ("==", "==="))
        return next((version for version in exact if "*" not in version), None)

    @property
    def name_with_extras(self) -> str:
        return f"{self.name}[{','.join(sorted(self.extras))}]" if self.extras else self.name

    def __str__(self) -> str:
        return self.name_with_extras + (f" @ {self.url}" if self.url else str(self.specifier))


class Role(Enum):
    REQUIRED = "required"
    #: An extra, a tool for development or a line of a script: needed if the code imports it.
    OPTIONAL = "optional"
    #: From a lock or constraints file: says which version, if the package is needed at all.
    CONSTRAINT = "constraint"


@dataclass
class Declarations:
    root: Path
    needs: list[tuple[Role, Need]] = field(default_factory=list)
    #: The distributions that the repository itself is.
    own_names: set[str] = field(default_factory=set)
    #: Local projects that a requirement points to.
    projects: list[Path] = field(default_factory=list)
    #: The extras that it asks of them, as in `-e .[train]`.
    extras: set[tuple[Path, str]] = field(default_factory=set)
    #: The `module:function` that each of its commands calls.
    console_scripts: dict[str, str] = field(default_factory=dict)
    python: str | None = None
    #: What was passed over, in words for the user.
    notes: list[str] = field(default_factory=list)
    files_read: set[Path] = field(default_factory=set)
    #: Gives PyPI's name for each conda package that has one. It is called only if there is need.
    conda_names: Callable[[], Mapping[str, str]] = dict

    def label(self, file: Path) -> str:
        return file.relative_to(self.root).as_posix() if self.root in file.parents else str(file)

    def note(self, file: Path, text: str) -> None:
        self.notes.append(f"{self.label(file)}: {text}")

    def reject(self, file: Path, role: Role, problem: str) -> None:
        """What cannot be understood is an error, unless the repository can do without it."""
        if role is Role.REQUIRED:
            raise SetupError(f"{self.label(file)}: {problem}")
        self.note(file, problem)

    @contextlib.contextmanager
    def expecting_its_format(self, file: Path, role: Role) -> Iterator[None]:
        """For valid TOML or YAML that has, say, a number where a list belongs."""
        try:
            yield
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            self.reject(file, role, f"an entry does not have the form that it should: {error}")

    def role_of_extra(self, file: Path, extra: str) -> Role:
        is_asked = (file.parent.resolve(), canonicalize_name(extra)) in self.extras
        return Role.REQUIRED if is_asked else Role.OPTIONAL

    def add(self, text: str, file: Path, role: Role, *, inferred: bool = False) -> None:
        """Take one requirement as pip does: by name, by URL or by path."""
        text = re.sub(r"^file:(?://)?(?=\.)|^file:(?=\w)", "./", text.strip())
        if is_url := re.match(r"[\w+]+://|git\+", text):
            text = _with_name(text)
        elif text.endswith(".whl") and "@" not in text:
            text = _with_name((file.parent / text).resolve().as_uri())
        if not is_url and re.match(r"[./]|[\w.-]+/", text):
            return self._add_project(text, file, role)
        if re.match(r"python(_version|_requires)?\s*[<>=~]", text):
            return self.note(file, f"skipped `{text}`, which is not a package")
        try:
            requirement = Requirement(_mend_specifier(text))
        except InvalidRequirement:
            return self.reject(file, role, f"{text!r} is not a requirement")
        if folder := self._own_folder(requirement.url or "", file):
            self.own_names.add(canonicalize_name(requirement.name))
            return self._add_project(f"./{folder}[{','.join(requirement.extras)}]", file, role)
        self.needs.append((role, Need.of(requirement, self.label(file), inferred)))

    def add_console_scripts(self, lines: Iterable[str], file: Path) -> None:
        for line in filter(None, map(str.strip, lines)):
            if match := _CONSOLE_SCRIPT.fullmatch(line):
                self.console_scripts.setdefault(match[1], f"{match[2]}:{match[3]}")
            else:
                self.note(
                    file, f"skipped the command {line!r}, which is not `name = module:function`"
                )

    def _own_folder(self, url: str, file: Path) -> str | None:
        """uv would run the setup.py of such a folder, and write there. Only `--with` may ask it."""
        if not url.startswith("file:") or not file.is_file():
            return None
        folder = Path(url2pathname(urlsplit(url).path)).resolve()
        is_own = folder.is_dir() and folder.is_relative_to(self.root)
        return os.path.relpath(folder, file.parent) if is_own else None

    def _add_project(self, text: str, file: Path, role: Role) -> None:
        path, _, extras = re.split(r"[#;]", text)[0].strip().partition("[")
        for base in (file.parent, self.root):
            if (base / path).is_dir():
                if role is Role.REQUIRED:
                    self.projects.append(project := (base / path).resolve())
                    names = re.findall(r"[\w.-]+", extras)
                    self.extras |= {(project, canonicalize_name(name)) for name in names}
                return
        self.note(file, f"left out {text}, which is not a folder here")


def read_text(file: Path) -> str:
    """`pip freeze > file` in PowerShell writes UTF-16."""
    data = file.read_bytes()
    is_wide = data[:2] in (b"\xff\xfe", b"\xfe\xff")
    return data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")


def _with_name(url: str) -> str:
    """A bare URL is named by its `#egg=`, or else by its wheel or repository."""
    url, *marker = re.split(r";\s", url, maxsplit=1)
    url = url.strip()
    if egg := re.search(r"[#&]egg=([\w.-]+(?:\[[^]]*\])?)[^&]*", url):
        name, url = egg[1], url.replace(egg[0], "")
        url = url if "#" in url else url.replace("&subdirectory=", "#subdirectory=")
    else:
        path = PurePosixPath(urlsplit(url).path.partition("/archive/")[0].partition("@")[0])
        name = re.sub(r"(-\d.*)?\.(whl|zip|tar\.gz)$|\.git$", "", path.name)
    return " ; ".join([f"{name} @ {url}", *marker])


def _mend_specifier(text: str) -> str:
    """Old pip took `>=1.2.*`, and `>=1.0<2` without its comma."""
    if "@" in text:
        return text
    text = re.sub(r"((?:[<>~]=|[<>])\s*[\d.]+)\.\*", r"\1", text)
    return re.sub(r"([<>=]\s*\d[\w.]*)\s*(?=[<>!]=?\s*\d)", r"\1,", text)
