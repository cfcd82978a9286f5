"""The commands of `uv`, which does all resolving, building and installing."""

import contextlib
import os
import re
import shutil
import subprocess
import textwrap
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..environment_record import how_to_add
from .errors import SetupError
from .toml import tomllib

#: Old source distributions are built with the tools of this day. Those of their own day do not
#: run on today's Python, and today's have dropped much that an old setup.py uses.
_BUILD_TOOLS_DAY = "2024-07-01"
_BUILD_TOOLS = ("setuptools", "wheel")
#: uv's words for a fault of the network or of this machine. A build script's output is not read.
_TRANSIENT = re.compile(
    r"^ *(error|cause|Caused by|[^\w\s]\S* ).*(error sending request|timed out|response body"
    r"|HTTP status (server error|client error \(4(08|29))|\(os error (11|12|23|24|28|104|122)\)"
    r"|Timeout|SIGKILL)",
    re.MULTILINE,
)
#: The seconds before each further try.
PAUSES = (1, 5)


class TransientError(SetupError):
    """uv was prevented from answering. That says nothing of a package, so it decides nothing."""


class UvError(SetupError):
    """uv has found that something cannot be done. The message is its own."""

    @property
    def unbuildable(self) -> str | None:
        """The package whose source could not be built, if that was the cause."""
        match = re.search(r"Failed to (?:download and )?build `([\w.-]+)==", str(self))
        return canonicalize_name(match[1]) if match else None

    @property
    def summary(self) -> str:
        """In one line. The last cause is the most specific."""
        text = re.sub(r"(?ms)^ *(hint|warning):.*?(\n(?=error)|\Z)", "", str(self))
        last = re.split(r"(?:cause|error|fatal): |[╰├]─▶ ", text)[-1]
        return textwrap.shorten(last, 200, placeholder=" ...")


@dataclass(frozen=True)
class Release:
    """One package of a resolution. It has either a version or a URL."""

    name: str
    version: str = ""
    url: str | None = None
    extras: frozenset[str] = frozenset()
    #: The packages of the same resolution that need it.
    needed_by: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return f"{self.name} @ {self.url}" if self.url else f"{self.name}=={self.version}"


@dataclass(frozen=True)
class Files:
    """What the index holds of one release, for one Python and platform."""

    version: str
    wheels: tuple[str, ...]
    uploaded: datetime | None

    @property
    def is_pure(self) -> bool:
        return bool(self.wheels) and all(name.endswith("-none-any.whl") for name in self.wheels)


class Uv:
    """Runs in an empty folder, so that it reads the user's settings and not the repository's."""

    def __init__(self, scratch: Path, say: Callable[[str], None] = lambda step: None) -> None:
        self.scratch, self.say = scratch, say
        self._program = _find_program()
        #: The interpreter that it resolves for, and builds with.
        self.python: str | None = None
        #: The platform that it resolves for, if not this one.
        self.platform: str | None = None
        #: The packages whose build scripts have run.
        self.built: set[str] = set()
        #: The options with which each of these requirements could be built.
        self._tools: dict[str, list[str]] = {}

    def run(self, *arguments: str | Path, given: str = "") -> str:
        for pause in PAUSES:
            with contextlib.suppress(TransientError):
                return self._run_once(arguments, given)
            self.say("uv was interrupted; trying again")
            time.sleep(pause)
        return self._run_once(arguments, given)

    def _run_once(self, arguments: tuple[str | Path, ...], given: str) -> str:
        python = ["--python", self.python] if self.python and arguments[0] == "pip" else []
        has_platform = any(
            str(a).startswith(("--python-platform", "--universal")) for a in arguments
        )
        if self.platform and arguments[:2] == ("pip", "compile") and not has_platform:
            python.append(f"--python-platform={self.platform}")
        with TemporaryFile(dir=self.scratch) as input, TemporaryFile(dir=self.scratch) as output:
            input.write(given.encode())
            input.seek(0)
            with subprocess.Popen(
                [self._program, *map(str, arguments), *python, "--color=never", "--no-progress"],
                cwd=self.scratch,
                env={**os.environ, "TMPDIR": str(self.scratch)},  # a killed build leaves files
                stdin=input,
                stdout=output,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            ) as process:
                under_way: dict[str, str] = {}
                messages = [m for m in process.stderr or () if not self._is_step(m, under_way)]
            message, code = "".join(messages).strip(), process.returncode
            if code < 0 or (code and _TRANSIENT.search(message)):
                raise TransientError(
                    f"uv failed {len(PAUSES) + 1} times for a reason that may pass, so nothing was "
                    f"changed:\n{message or f'it was ended by signal {-code}'}"
                )
            if code:
                raise UvError(message)
            output.seek(0)
            return output.read().decode(errors="replace")

    def _is_step(self, line: str, under_way: dict[str, str]) -> bool:
        """Shows the latest of the steps that have not ended, since uv takes many at once."""
        step = re.fullmatch(r" *(Build|Buil|Download|Updat)(ing|t|ed) (\S+).*\n", line)
        if not step:
            return False
        if step[2] == "ing":
            under_way[step[3]] = line.strip()[0].lower() + line.strip()[1:]
        else:
            under_way.pop(step[3], None)
        if step[1] == "Build":
            self.built.add(step[3])
        if under_way:
            *others, latest = under_way.values()
            self.say(latest + f", and {len(others)} more" * bool(others))
        return True

    def resolve(
        self,
        requirements: Iterable[object],
        options: Sequence[str] = (),
        *,
        leaves: Iterable[str] = (),
        **lists: Iterable[object],
    ) -> dict[str, Release]:
        """`leaves`, names or pins, count as needing nothing.

        `lists` are uv's constraints, overrides and excludes.
        """
        settings = "".join(
            f'[[dependency-metadata]]\nname = "{name}"\n'
            + f'version = "{version}"\n' * bool(version)
            for name, _, version in (leaf.partition("==") for leaf in leaves)
        )
        (self.scratch / "uv.toml").write_text(settings, encoding="utf-8")
        options = [*options, "--no-header", "--no-strip-extras", "--annotation-style=line"]
        for kind, entries in lists.items():
            if text := _lines(entries):
                (self.scratch / f"{kind}.txt").write_text(text, encoding="utf-8")
                options.append(f"--{kind}={kind}.txt")
        try:
            output = self.run("pip", "compile", "-", *options, given=_lines(requirements))
        finally:
            (self.scratch / "uv.toml").unlink()
        lines = (line for line in output.splitlines() if line[:1].isalnum())
        return {release.name: release for release in map(_release, lines)}

    def files(
        self, requirements: Iterable[object], options: Sequence[str] = ()
    ) -> dict[str, Files]:
        """The release that each requirement picks by itself."""
        if not (given := _lines(requirements)):
            return {}
        options = [*options, "--no-deps", "--format=pylock.toml"]
        lock = tomllib.loads(self.run("pip", "compile", "-", *options, given=given))
        found = {}
        for package in lock.get("packages", []):
            wheels = package.get("wheels", [])
            names = (unquote(wheel.get("url") or wheel["path"]) for wheel in wheels)
            times = (file.get("upload-time") for file in [*wheels, package.get("sdist", {})])
            found[package["name"]] = Files(
                package["version"],
                tuple(name.rpartition("/")[2] for name in names),
                min(filter(None, times), default=None),
            )
        return found

    def can_build(self, requirement: object) -> bool:
        """`install` then builds it with the same tools, or finds the wheel that uv has kept."""
        for tools in (build_tools(), []):
            with contextlib.suppress(UvError), TemporaryDirectory(dir=self.scratch) as target:
                self._install([requirement], "--target", target, *tools)
                self._tools[str(requirement)] = tools
                return True
        return False

    def install(self, requirements: Iterable[object], *options: str | Path) -> None:
        """Exactly these, and not what they ask for."""
        by_tools: dict[tuple[str, ...], list[object]] = {}
        for each in requirements:
            if isinstance(each, Release) and each.url and str(each) not in self._tools:
                self.can_build(each)  # to learn its tools: planning builds only the index's sources
            by_tools.setdefault(tuple(self._tools.get(str(each), ())), []).append(each)
        for tools, group in by_tools.items():
            self._install(group, *options, *tools)

    def _install(self, requirements: Iterable[object], *options: str | Path) -> None:
        arguments = ["pip", "install", "--no-deps", "--requirements=-", *options]
        self.run(*arguments, given=_lines(requirements))


def build_tools() -> list[str]:
    return [f"--exclude-newer-package={name}={_BUILD_TOOLS_DAY}" for name in _BUILD_TOOLS]


def until(date: datetime) -> list[str]:
    """The options that hide what was published later."""
    return [f"--exclude-newer={date.isoformat()}"]


def _find_program() -> str:
    try:
        from uv import find_uv_bin
    except ImportError:
        if program := shutil.which("uv"):
            return program
        raise SetupError(f"it needs uv: {how_to_add('setup')}") from None
    return os.fsdecode(find_uv_bin())


def _lines(entries: Iterable[object]) -> str:
    return "".join(f"{entry}\n" for entry in entries)


def _release(line: str) -> Release:
    text, *via = re.split(r"\s+# via ", line)
    requirement = Requirement(text)
    return Release(
        canonicalize_name(requirement.name),
        "".join(specifier.version for specifier in requirement.specifier),
        requirement.url,
        frozenset(requirement.extras),
        frozenset(name for name in "".join(via).strip().split(", ") if name[:1].isalnum()),
    )
