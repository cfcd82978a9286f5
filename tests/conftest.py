import atexit
import gc
import os
import shutil
import tempfile
from importlib.metadata import version

import pytest

# Before JAX is imported: the suite runs on eight virtual CPU devices.
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
# Compiling is most of the suite's time, and this halves it. Only the machine code differs.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
# Every `install` empties JAX's caches, and every child process starts with none, so compilations
# are shared on disk. Each worker has its own folder, as JAX does not write its entries atomically.
# Only on these releases: 0.5.3 computes other numbers with a loaded program, and 0.9.2 logs each.
if version("jax") in ("0.4.38", "0.12.2"):
    os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp(prefix="compilations-")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    atexit.register(shutil.rmtree, os.environ["JAX_COMPILATION_CACHE_DIR"])
# Tracing makes many objects that live long, which the collector would search again and again.
gc.set_threshold(50_000)


def pytest_addoption(parser):
    parser.addoption(
        "--install-from",
        action="append",
        default=[],
        metavar="URL",
        help="test the whole path on a fresh install of this wheel, sdist or git repository",
    )


def pytest_generate_tests(metafunc):
    if "install_from" in metafunc.fixturenames:
        urls = metafunc.config.getoption("install_from")
        metafunc.parametrize("install_from", urls, ids=os.path.basename)


@pytest.fixture
def optimised(monkeypatch):
    """For a test that computes more than it compiles."""
    import jax

    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "0")
    before = jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture(scope="session", autouse=True)
def outside_the_checkout(tmp_path_factory):
    """`python -c` and `python -m` would find the checkout's package before the installed one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("outside"))
        yield
