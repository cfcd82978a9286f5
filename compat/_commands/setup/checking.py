"""Finds out which imports fail in an environment, and in whose code."""

import importlib.metadata
import json
import os
import re
import subprocess
import tempfile
import textwrap
from collections.abc import Callable, Generator, Iterator, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from .plan import EnvironmentPlan
from .reading import Import

#: For one import. TensorFlow's first takes half a minute on a slow machine.
SECONDS = 180
_LATE = "a time-out"
#: The runner writes these for someone who has not run `setup`.
_UNTRIED_ADVICE = re.compile(r" jax-compat does not.*|, or [^:]*`jax-compat setup`[^.]*")
_PROBE = Path(__file__).with_name("probe.py")


@dataclass(frozen=True)
class Failure:
    of: Import
    message: str
    #: The packages whose code was running, the likeliest culprit first. Empty if the import asks
    #: for a name that is not there.
    running: tuple[str, ...]
    #: The module that was not found, if that is the cause.
    missing: str | None
    #: The file in site-packages that was loading.
    file: str | None = None


class Checker:
    def __init__(
        self, python: str, site: Path, plan: EnvironmentPlan, say: Callable[[str], None]
    ) -> None:
        self._python, self.site, self._say = python, site, say
        # A submodule is missing until it is imported, and a name of JAX may have been removed.
        paths = "".join(f" {each.path}." for each in plan.repository.imports)
        used = {
            module: sorted(name for name in names if f" {module}.{name}." not in paths)
            for module, names in plan.repository.attributes.items()
            if module.partition(".")[0] != "jax"
        }
        self._task = {"version": plan.old_version, "used": used, "seconds": SECONDS}
        self._were_late: set[Import] = set()

    def failures(self, imports: Sequence[Import]) -> Generator[Failure, None, None]:
        """One process tries them all, or as many as it lives for."""
        waiting = list(imports)
        while waiting:
            yield from self._in_one_process(waiting, len({each.top for each in imports}))

    def _in_one_process(self, waiting: list[Import], total: int) -> Iterator[Failure]:
        task = {**self._task, "imports": waiting}
        # The folder is empty, and -I ignores PYTHONPATH, so none of the repository's code is found.
        with (
            tempfile.TemporaryDirectory() as folder,
            tempfile.TemporaryFile("w+", errors="replace") as log,
            subprocess.Popen(
                [self._python, "-I", _PROBE],
                cwd=folder,
                env={**os.environ, "JAX_PLATFORMS": "cpu"},  # a running job may hold the device
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            ) as process,
        ):
            assert process.stdin and process.stdout
            try:
                with process.stdin:
                    json.dump(task, process.stdin)
                while waiting:
                    done = total - len({each.top for each in waiting})
                    self._say(f"importing {waiting[0].top} ({done + 1} of {total})")
                    line, current = process.stdout.readline(), waiting.pop(0)
                    if not line:
                        process.wait()
                        log.seek(0)
                        failure = self._death(current, process.returncode, log.read())
                        if failure.message.startswith(_LATE) and current not in self._were_late:
                            # On a busy machine, compiling a large package may take that long.
                            self._were_late.add(current)
                            waiting.insert(0, current)
                        else:
                            yield failure
                        return
                    if answer := json.loads(line):
                        running = self._running(answer["frames"])
                        message = self._short(answer["message"])
                        file = next(iter(self._inside(answer["frames"])), None)
                        yield Failure(current, message, running, answer["missing"], file)
            finally:
                process.kill()

    def _short(self, message: str) -> str:
        """Without the environment's temporary path, and without the runner's untried advice."""
        own_words = _UNTRIED_ADVICE.sub("", message.replace(f"{self.site}{os.sep}", ""))
        return textwrap.shorten(own_words, 200, placeholder=" ...")

    def _death(self, current: Import, code: int, log: str) -> Failure:
        """After a crash or a time-out, the log ends with the stack that faulthandler wrote."""
        frames = re.findall(r'File "(.*)", line \d+ in (\S+)', log)
        if "Timeout (" in log:
            message = f"{_LATE} after {SECONDS} s"
        else:
            last_words = [] if frames else log.strip().splitlines()[-1:]
            message = ": ".join([f"a crash of Python, with status {code}", *last_words])
        return Failure(current, message, self._running(frames), None)

    def _running(self, frames: Sequence[Sequence[str]]) -> tuple[str, ...]:
        owners = self._owners([f"{file}," for file in self._inside(frames)])
        return tuple(name for name in owners if name != "jax-compat")

    def _inside(self, frames: Sequence[Sequence[str]]) -> list[str]:
        """A package that was loading is likelier at fault than one whose function it called."""
        files = [Path(file) for file, _ in sorted(frames, key=lambda each: each[1] != "<module>")]
        return [
            file.relative_to(self.site).as_posix() for file in files if self.site in file.parents
        ]

    def owner_of(self, module: str) -> str | None:
        """Of the module, or else of the nearest package above it."""
        parts = module.split(".")
        paths = ["/".join(parts[:length]) for length in range(len(parts), 0, -1)]
        return next(iter(self._owners([path + end for path in paths for end in "/."])), None)

    def declared_by_packages(self) -> set[str]:
        """All that the installed packages name as their dependencies, also in extras."""
        lines = (line for each in self._distributions() for line in each.requires or ())
        return {canonicalize_name(re.split(r"[^\w.-]", line)[0]) for line in lines}

    def bounds_on(self, package: str, users: Set[str]) -> SpecifierSet:
        """The releases of a package that these installed ones accept, on any Python."""
        bounds = SpecifierSet()
        for each in self._distributions():
            if canonicalize_name(each.name) in users:
                for need in map(Requirement, each.requires or ()):
                    if need.name == package and not need.marker:
                        bounds &= need.specifier
        return bounds

    def _owners(self, prefixes: list[str]) -> list[str]:
        records = {
            canonicalize_name(each.name): "\n" + (each.read_text("RECORD") or "")
            for each in (self._distributions() if prefixes else ())
        }
        found = (name for p in prefixes for name in sorted(records) if f"\n{p}" in records[name])
        return list(dict.fromkeys(found))

    def _distributions(self) -> Iterator[importlib.metadata.Distribution]:
        return map(importlib.metadata.PathDistribution, self.site.glob("*.dist-info"))
