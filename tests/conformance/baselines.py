"""What each test file does on its real release. `--real PYTHON` measures that and stores it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from .processes import run_file


@dataclass(frozen=True)
class Baseline:
    #: How many methods the file has. Those that are not listed here pass.
    size: int
    failed: list[str]
    skipped: list[str]
    #: The public path of each private name that the file uses, if that release had one.
    public_paths: dict[str, str]

    def why_left_out(self, method):
        if method in self.failed:
            return "fails on the real release"
        return "skips itself on the real release" if method in self.skipped else None


def _path(suite):
    return Path(__file__).parent / "real" / suite.release / f"{suite.name}.json"


def read(suite):
    """None for a suite that is not held against its real release."""
    if not _path(suite).is_file():
        return None
    return Baseline(**json.loads(_path(suite).read_text(encoding="utf-8")))


def measure(suite, checkout, methods, python):
    run = run_file(checkout / suite.file, suite.release, methods, real_python=python)
    baseline = Baseline(
        size=len(methods),
        failed=[method for method, result in run.results.items() if result.problems],
        skipped=[method for method, result in run.results.items() if result.skipped],
        public_paths=run.public_paths,
    )
    _path(suite).parent.mkdir(parents=True, exist_ok=True)
    _path(suite).write_text(json.dumps(asdict(baseline), indent=1) + "\n", encoding="utf-8")
    return run
