"""Whole programs in processes of their own: the legacy examples, and two hosts."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "legacy_examples"
RUNNER = ["-m", "compat", "run", "--devices"]


def run_together(*commands, devices=1):
    """Each command's output."""
    env = dict(os.environ, XLA_FLAGS=f"--xla_force_host_platform_device_count={devices}")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    processes = [subprocess.Popen([sys.executable, *args], env=env, **pipes) for args in commands]
    try:
        outputs = [process.communicate(timeout=150)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert not any(process.returncode for process in processes), "\n".join(outputs)
    return outputs


def on_two_hosts(*command, **options):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        coordinator = f"127.0.0.1:{probe.getsockname()[1]}"
    return run_together(*([*command, coordinator, process] for process in "01"), **options)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("soft_pmap_shared_weights", "13 examples on 8 devices"),
        ("pjit_closed_over_weights", "each device holds (512, 1024) of (4096, 1024)"),
        ("sharded_replay_buffer", "each device holds (8192, 32) of (65536, 32)"),
        ("pmap_data_parallel", "loss 0.0102 after 10 steps"),
        ("donated_train_and_eval", "error 2.0 after 3 evaluations"),
    ],
)
def test_example(name, expected):
    assert expected in run_together([*RUNNER, "8", EXAMPLES / f"{name}.py"])[0]


def test_the_transformer_trains_as_it_did():
    (output,) = run_together([*RUNNER, "8", EXAMPLES / "xmap_transformer.py"])
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert losses == pytest.approx([3.0195, 2.2699, 1.6234, 1.0659], abs=2e-4)  # JAX 0.2.12


@pytest.mark.slow
def test_the_two_host_example():
    for output in on_two_hosts(*RUNNER, "2", EXAMPLES / "two_hosts.py"):
        assert "the variance of all is 5.25" in output


@pytest.mark.slow
def test_the_two_host_example_is_ported(tmp_path):
    command = ["-m", "compat", "port", "--devices=2", f"--output={tmp_path / 'ported.py'}"]
    for output in on_two_hosts(*command, EXAMPLES / "two_hosts.py"):
        assert "Ported 2 of 2" in output


@pytest.mark.slow
def test_host_local_and_global_shapes():
    for output in on_two_hosts(Path(__file__).with_name("host_program.py"), devices=2):
        assert "all held" in output
