import threading

from compat._commands.setup import progress


def test_a_long_step_is_shown_again(monkeypatch):
    monkeypatch.setattr(progress, "LOG_SECONDS", 0.01)
    monkeypatch.setattr(progress, "TERMINAL_SECONDS", 0.01)
    shown = threading.Semaphore(0)
    with progress.Progress() as display:
        display._write = lambda text: "Resolving" in text and shown.release()
        display.stage("Resolving")
        assert all(shown.acquire(timeout=60) for _ in range(3))
