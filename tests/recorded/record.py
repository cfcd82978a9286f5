"""Store what the corpus gives under real old releases of JAX.

    python tests/recorded/record.py PYTHON [PYTHON ...]

Each PYTHON is an interpreter that has one old release installed.
"""

import argparse
import json
import os
import subprocess
import warnings
from pathlib import Path

RESULTS = Path(__file__).parent / "results"
EIGHT_CPUS = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_force_host_platform_device_count=8"}


def record_this_release():
    import jax
    from corpus import PROGRAMS, encode

    warnings.simplefilter("ignore")
    lines = []
    for name, program in PROGRAMS.items():
        if jax.__version__ in program.without:
            continue
        try:
            outcome = {"returns": encode(program.run())}
        except Exception as error:
            outcome = {"raises": type(error).__name__}
        lines.append(f'"{name}": {json.dumps(outcome, separators=(",", ":"))}')
    # One program a line, so that a diff shows which of them changed.
    path = RESULTS / f"{jax.__version__}.json"
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    print(f"Recorded {len(lines)} programs in {path}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interpreters", metavar="PYTHON", nargs="+")
    for python in parser.parse_args().interpreters:
        subprocess.run(
            [python, "-c", "import record; record.record_this_release()"],
            env={**os.environ, **EIGHT_CPUS, "PYTHONPATH": str(RESULTS.parent)},
            check=True,
        )


if __name__ == "__main__":
    main()
