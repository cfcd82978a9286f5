"""Run by its path in a new environment: imports modules under the runner, and tells what fails.

It reads a JSON object from stdin, and prints a JSON line for each import: null, or the failure.
"""

import faulthandler
import json
import os
import sys
import traceback
from importlib import import_module
from importlib.machinery import SourceFileLoader
from types import ModuleType


def describe(error: BaseException) -> dict[str, object]:
    while cause := error.__cause__:  # some packages wrap whatever goes wrong
        error = cause
    frames = traceback.extract_tb(error.__traceback__)
    text = next((line.strip() for line in str(error).splitlines() if line.strip()), "")
    return {
        "message": f"{type(error).__name__}: {text}",
        "frames": [(frame.filename, frame.name) for frame in reversed(frames)],
        "missing": error.name if isinstance(error, ModuleNotFoundError) else None,
    }


def watch_loading() -> dict[str, Exception]:
    """Fills in, for each package, the last error that one of its modules raised as it loaded."""
    errors: dict[str, Exception] = {}
    execute = SourceFileLoader.exec_module

    def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
        try:
            execute(loader, module)
        except Exception as error:
            errors[loader.name.partition(".")[0]] = error
            raise

    SourceFileLoader.exec_module = exec_module  # type: ignore[assignment]
    return errors


def main() -> None:
    task = json.load(sys.stdin)
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # packages print as they load
    faulthandler.enable()
    import_module("_jax_compat._runtime.runner").prepare(task["version"])
    hidden = watch_loading()
    failed: dict[str, dict[str, object]] = {}
    for module, name in task["imports"]:
        faulthandler.dump_traceback_later(task["seconds"], exit=True)
        # A second attempt would fail on what the first has left behind, and hide the cause.
        failure = failed.get(top := module.partition(".")[0])
        try:
            if not failure:
                exec(f"from {module} import {name}" if name else f"import {module}", {})
                # Some packages catch their own failure, and are then left half empty.
                used = task["used"].get(module, ()) if top in hidden and not name else ()
                if not all(hasattr(sys.modules[module], each) for each in used):
                    raise hidden[top]
        except BaseException as error:
            failure = describe(error)
            if top not in sys.modules:
                failed[top] = failure
        print(json.dumps(failure), file=answers, flush=True)
    os._exit(0)  # a package's threads may never end


if __name__ == "__main__":
    main()
