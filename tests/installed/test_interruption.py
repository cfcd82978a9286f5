"""Ctrl-C and SIGTERM, sent to the command alone and to its whole group."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from signal import SIGINT, SIGTERM

import psutil
import pytest

pytestmark = pytest.mark.slow

COMMAND = Path(sys.executable).with_name("jax-compat")
LINES = {SIGINT: "jax-compat: interrupted\n", SIGTERM: "jax-compat: terminated\n"}
SIGNALS = [(number, send) for number in (SIGINT, SIGTERM) for send in (os.kill, os.killpg)]
each_signal = pytest.mark.parametrize(("number", "send"), SIGNALS)

#: It starts a child and a grandchild, and waits.
FAMILY = """
    import time
    from subprocess import PIPE, Popen
    child = Popen("sh -c 'echo; exec sleep 100'; true", shell=True, stdout=PIPE)
    child.stdout.readline()
    open("ready", "w").close()
    time.sleep(100)
"""
#: No signal to the group reaches this grandchild.
DETACHED = """
    import subprocess, time
    subprocess.Popen(["sleep", "100"], start_new_session=True)
    open("ready", "w").close()
    time.sleep(100)
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def interrupt(tmp_path, monkeypatch):
    """Gives the status, stdout and stderr, having checked that nothing is left."""
    work, scratch = tmp_path / "work", tmp_path / "scratch"
    work.mkdir(), scratch.mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setenv("TMPDIR", str(scratch))
    started = []

    def interrupt(arguments, number, send, program="", ready=Path("ready").exists, written=()):
        Path("a.py").write_text(textwrap.dedent(program))
        before = {*os.listdir(), "ready", "__pycache__"}
        # A job in the background ignores SIGINT, and passes that on unless there is a handler.
        previous = signal.signal(SIGINT, signal.default_int_handler)
        with open(tmp_path / "out", "w") as out, open(tmp_path / "err", "w") as err:
            command = subprocess.Popen(arguments, stdout=out, stderr=err, start_new_session=True)
        signal.signal(SIGINT, previous)
        started.append(psutil.Process(command.pid))
        wait_until(lambda: command.poll() is not None or ready())
        assert command.returncode is None, (tmp_path / "err").read_text()
        started.extend(started[0].children(recursive=True))
        send(command.pid, number)
        command.wait(60)
        assert not any(map(is_running, psutil.wait_procs(filter(is_running, started), 5)[1]))
        assert os.listdir(scratch) == [] and set(os.listdir()) - before == set(written)
        return command.returncode, (tmp_path / "out").read_text(), (tmp_path / "err").read_text()

    yield interrupt
    for process in filter(is_running, started):
        process.kill()


@each_signal
def test_run(number, send, interrupt):
    ended = interrupt([COMMAND, "run", "a.py"], number, send, FAMILY)
    assert ended == (-number, "", LINES[number])


@pytest.mark.parametrize("number", LINES)
def test_python_dash_m_compat(number, interrupt):
    ended = interrupt([sys.executable, "-m", "compat", "run", "a.py"], number, os.kill, DETACHED)
    assert ended == (-number, "", LINES[number])


@each_signal
@pytest.mark.parametrize("side", ["old", "new"])
def test_verify(side, number, send, interrupt):
    stored = Path(__file__).parents[1] / "verify/stored/version-1.jsonl"
    options = {"old": ["--old-python", sys.executable], "new": ["--against", stored, "--devices=4"]}
    # The program runs in a copy of the working folder.
    program = DETACHED.replace('"ready"', repr(os.path.abspath("ready")))
    status, out, err = interrupt([COMMAND, "verify", *options[side], "a.py"], number, send, program)
    assert (status, out) == (-number, "")
    *progress, last = err.splitlines(keepends=True)
    assert last == LINES[number]
    assert all(line.startswith("jax-compat: ") and line != last for line in progress)


@each_signal
@pytest.mark.parametrize("command", ["scan", "fix"])
def test_scan_and_fix(command, number, send, interrupt):
    """The signal comes as the command writes a file, or else as it waits for its input."""
    program = f"""
        import os, sys, time
        from compat._commands import main
        def wait(*_):
            open("ready", "w").close()
            time.sleep(100)
        os.fsync = wait
        sys.stdin = type("Input", (), dict(buffer=type("Buffer", (), dict(read=wait))()))()
        main([{command!r}, "old.py" if {command == "fix"} else "-"])
    """
    Path("old.py").write_text(old := "from jax import soft_pmap\n")
    assert interrupt([sys.executable, "a.py"], number, send, program) == (
        -number,
        "",
        LINES[number],
    )
    assert Path("old.py").read_text() == old


@each_signal
def test_setup_as_it_waits_for_the_index(number, send, interrupt, monkeypatch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as index, contextlib.ExitStack() as calls:
        for name in [name for name in os.environ if name.startswith("UV_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{index.getsockname()[1]}")
        monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        index.settimeout(120)
        has_called = lambda: calls.enter_context(index.accept()[0])
        status, out, err = interrupt(
            [COMMAND, "setup", "--python", sys.executable], number, send, "", has_called
        )
    without_progress = re.sub(r"(?m)^\[ *\d+ s\] .*\n", "", err)
    assert (status, out, without_progress) == (-number, "", LINES[number])


@each_signal
def test_port_writes_nothing(number, send, interrupt):
    program = """
    import jax.experimental.maps, numpy
    jax.experimental.maps.xmap(abs, ["i"], ["i"])(numpy.ones(2))
    """
    program += FAMILY.replace('"ready"', repr(os.path.abspath("ready")))
    mode = "--output=ported.py" if number == SIGINT else "--write"
    status, out, err = interrupt([COMMAND, "port", mode, "a.py"], number, send, program)
    assert (status, out) == (-number, "") and err.endswith(LINES[number])
    assert "ported" not in Path("a.py").read_text()


@each_signal
def test_workers_say_nothing(number, send, interrupt):
    wait = "import time; open('ready', 'a').write('.'); time.sleep(100)"
    program = f"""
        import multiprocessing, subprocess, sys, time
        child = subprocess.Popen([sys.executable, "-c", {wait!r}])
        multiprocessing.get_context("fork").Process(target=exec, args=[{wait!r}]).start()
        exec({wait!r})
    """
    all_wait = lambda: Path("ready").exists() and Path("ready").read_text() == "..."
    ended = interrupt([COMMAND, "run", "a.py"], number, send, program, all_wait)
    assert ended == (-number, "", LINES[number])


def test_a_child_that_ignores_sigterm_is_killed(interrupt):
    program = FAMILY.replace("echo", 'trap \\"\\" TERM; echo')
    assert interrupt([COMMAND, "run", "a.py"], SIGTERM, os.kill, program)[0] == -SIGTERM


def test_sigterm_ends_a_deadlock_in_native_code(interrupt):
    program = """
        import ctypes, threading
        lock, acquire = ctypes.create_string_buffer(256), ctypes.CDLL(None).pthread_mutex_lock
        acquire(lock)
        threading.Timer(0.2, open, ["ready", "w"]).start()
        acquire(lock)
    """
    status, _, err = interrupt([COMMAND, "run", "a.py"], SIGTERM, os.kill, program)
    assert status in (128 + SIGTERM, -SIGTERM) and err == LINES[SIGTERM]


@pytest.mark.parametrize(
    ("number", "program"),
    [
        (SIGINT, "try: wait()\nexcept KeyboardInterrupt: save()"),
        (SIGINT, "signal(SIGINT, save); wait()"),
        (SIGTERM, "if getsignal(SIGTERM) == SIG_DFL: signal(SIGTERM, save)\nwait()"),
        (
            SIGTERM,
            "def once(*_): signal(SIGTERM, before); time.sleep(1.5); save()\n"
            "before = signal(SIGTERM, once); wait()",
        ),
        (
            SIGTERM,
            "import asyncio; loop = asyncio.new_event_loop(); loop.add_signal_handler(15, save)\n"
            "open('ready', 'w').close(); loop.run_forever()",
        ),
    ],
    ids=range(5),
)
def test_a_program_keeps_the_signals_that_it_handles(number, program, interrupt):
    preamble = (
        "import sys, time; from signal import *\n"
        "def wait(): open('ready', 'w').close(); time.sleep(100)\n"
        "def save(*_): print('saved'); sys.exit(7)\n"
    )
    ended = interrupt([COMMAND, "run", "a.py"], number, os.kill, preamble + program)
    assert ended == (7, "saved\n", "")


def test_a_program_may_terminate_its_forks(tmp_path):
    (tmp_path / "a.py").write_text(
        "import multiprocessing, time\n"
        "child = multiprocessing.get_context('fork').Process(target=time.sleep, args=[100])\n"
        "child.start(); child.terminate(); child.join(); time.sleep(1.5); print(child.exitcode)"
    )
    done = subprocess.run([COMMAND, "run", tmp_path / "a.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "-15\n", "")
