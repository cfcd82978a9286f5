"""What the drivers share. They stub services and unrelated imports, never JAX."""

import math
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

CHECKOUT = Path(sys.argv[1])


def stub(*modules):
    for name in modules:
        sys.modules[name] = mock.MagicMock(name=name)


def run_pytest(file, *, expected_passes):
    import pytest

    class Counter:
        passes = 0

        def pytest_runtest_logreport(self, report):
            if report.when == "call" and report.passed:
                self.passes += 1

    counter = Counter()
    options = ["-q", "-p", "no:cacheprovider", "--disable-warnings", "--tb=short"]
    assert pytest.main([*options, str(CHECKOUT / file)], plugins=[counter]) == 0
    assert counter.passes == expected_passes, counter.passes


def run_script(*command):
    """Runs one of the repository's commands under the runner, and gives all that it printed."""
    runner = [sys.executable, "-m", "compat", "run"]
    result = subprocess.run(
        [*runner, *map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if result.returncode:
        sys.exit(f"{command[0]} failed:\n{result.stdout}")
    return result.stdout


def assert_learns(pattern, output):
    """The pattern finds each logged loss."""
    losses = [float(loss) for loss in re.findall(pattern, output)]
    print("losses:", *losses)
    assert len(losses) > 2 and all(map(math.isfinite, losses)) and losses[-1] < losses[0], output
    return losses
