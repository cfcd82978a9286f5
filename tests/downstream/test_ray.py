"""The workers of a real Ray draw the numbers of their driver. Run it with `nox -s ray`."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

#: `jax.random.bits(jax.random.PRNGKey(0))` in JAX 0.4.30.
OLD_BITS = 1797259609
#: Ray stays on loopback, and sends no statistics.
VARIABLES = {**os.environ, "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
PROGRAM = """
import os, sys
import jax, ray

def draw():
    return int(jax.random.bits(jax.random.PRNGKey(0)))

@ray.remote
class Actor:
    def run(self):
        from jax.experimental.maps import xmap
        return xmap(abs, ["i"], ["i"])(-jax.numpy.ones(1, int)).item(), draw(), os.getenv("MINE")

head = ray.init({options}, runtime_env=dict(env_vars=dict(MINE="kept")))
actor = Actor.remote()
print("found", draw(), ray.get(ray.remote(draw).remote()), *ray.get(actor.run.remote()))
assert head["redis_address"].startswith("127.0.0.1:")
"""
EXPECTED = f"found {OLD_BITS} {OLD_BITS} 1 {OLD_BITS} kept"


def run(folder, options):
    (folder / "driver.py").write_text(PROGRAM.format(options=options))
    command = [sys.executable, "-m", "compat", "run", folder / "driver.py"]
    return subprocess.check_output(command, env=VARIABLES, text=True).splitlines()


@pytest.fixture
def running_cluster():
    """One that the runner did not start. Ray's sockets need a shorter path than pytest gives."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        command = [Path(sys.executable).with_name("ray"), "start", "--head", "--block"]
        command += [f"--port={port}", f"--temp-dir={folder}", "--include-dashboard=false"]
        variables = {**VARIABLES, "PYTHONUNBUFFERED": "1"}
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as head:
            try:
                assert any("Ray runtime started" in line for line in head.stdout)
                yield f"127.0.0.1:{port}"
            finally:
                head.terminate()


def test_a_cluster_that_the_program_starts(tmp_path):
    assert EXPECTED in run(tmp_path, "'local', num_cpus=1, include_dashboard=False")


def test_a_cluster_that_was_running_already(tmp_path, running_cluster):
    assert EXPECTED in run(tmp_path, repr(running_cluster))
