"""What the drivers share. They stub services and unrelated imports, never JAX."""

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
