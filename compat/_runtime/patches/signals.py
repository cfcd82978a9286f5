"""What the runner's handling of Ctrl-C and SIGTERM needs of `signal` and `multiprocessing`."""

import signal
import sys
from collections.abc import Callable
from typing import Any

from .. import usage
from ..patcher import Patcher, replacing
from ..signals import on_sigterm


@replacing
def hide_handler(patcher: Patcher, today: Callable, *args: Any, **kwargs: Any) -> Any:
    handler = today(*args, **kwargs)
    if handler is not on_sigterm:
        return handler
    # The command itself asks too, as it ends.
    if not str(usage.caller().f_globals.get("__name__")).endswith("._interruption"):
        patcher.record()
    return signal.SIG_DFL


@replacing
def end_quietly(patcher: Patcher, today: Callable, process: Any, *args: Any, **kwargs: Any) -> Any:
    run = process.run

    def quiet_run() -> None:
        try:
            run()
        except KeyboardInterrupt:
            sys.exit(1)  # the exit code that it would have had

    process.run = quiet_run
    return today(process, *args, **kwargs)
