"""The process that runs one test file. It reads its job from stdin, and appends lines of JSON.

On a real release it imports nothing of compat, and the file gets JAX's own test utilities.
"""

import faulthandler
import json
import sys
import unittest
from pathlib import Path

import jax

from . import loading, public_paths, source


class _TimedResult(unittest.TestResult):
    """Ends the process if a case hangs. A signal handler could not interrupt XLA."""

    def __init__(self, seconds):
        super().__init__()
        self.seconds = seconds

    def startTest(self, test):
        super().startTest(test)
        faulthandler.dump_traceback_later(self.seconds, exit=True, file=sys.__stderr__)


def run_method(file, method, seconds):
    """The tracebacks of the cases that failed, and why it skipped itself if no case ran."""
    if undefined := file.undefined.get(method) or file.undefined.get(method.partition(".")[0]):
        return {"problems": [undefined], "skipped": ""}
    cases, result = file.cases[method], _TimedResult(seconds)
    unittest.TestSuite(cases).run(result)
    faulthandler.cancel_dump_traceback_later()
    problems = [f"{case}\n{text}" for case, text in result.errors + result.failures]
    if not cases:
        problems = ["It has no cases."]
    has_run = problems or len(result.skipped) < result.testsRun
    return {"problems": problems, "skipped": "" if has_run else result.skipped[0][1] or "no reason"}


def load_with_compat(path, job):
    import compat

    compat.install(version=job["release"])
    from . import jtu, private_names

    jtu.JaxTestCase.reports_gpu_to_donation_tests = job["release"] == "0.3.17"
    replacement = private_names.replacements(job["release"], job["public_paths"])
    file = loading.load(path, job["methods"], replacement)
    for method, cases in file.cases.items():
        # The tests run on pmap's Python and C++ versions, which are one function here.
        once = [case for case in cases if not type(case).__name__.startswith("CppPmap")]
        file.cases[method] = once or cases
    return file, {"supplied": list(private_names.supplied(job["release"]))}


def load_on_real_release(path, job):
    if jax.__version__ != job["release"]:
        sys.exit(f"{sys.executable} has JAX {jax.__version__}, not {job['release']}.")
    file = loading.load(path, job["methods"], lambda path: None)
    return file, {"public_paths": public_paths.find(source.parse(path))}


def global_state():
    """What a test that fails halfway can leave behind for the others: options, and a mesh."""
    return dict(jax.config.values), getattr(jax.sharding, "get_abstract_mesh", tuple)()


def main():
    job = json.load(sys.stdin)
    faulthandler.enable()
    faulthandler.dump_traceback_later(job["seconds"], exit=True)
    load = load_on_real_release if job["is_real"] else load_with_compat
    file, facts = load(Path(job["path"]), job)
    with open(job["output"], "a", encoding="utf-8") as output:
        print(json.dumps({"obstacles": file.obstacles, **facts}), file=output, flush=True)
        state = global_state()
        for method in job["methods"]:
            print(json.dumps(run_method(file, method, job["seconds"])), file=output, flush=True)
            if global_state() != state:
                return  # The rest get a new process.


if __name__ == "__main__":
    main()
