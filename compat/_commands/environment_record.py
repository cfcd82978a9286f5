"""What `setup` leaves in an environment for `run` to find."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

_FILE = "jax-compat.json"


def write_record(
    environment: Path,
    old_version: str,
    command: Sequence[str] = (),
    failing: Sequence[str] = (),
    checked: Sequence[str] = (),
) -> None:
    """`command` is the script or `.`, from the repository, and then the options of `setup`."""
    record = {"as": old_version, "setup": list(command), "failing": list(failing)}
    record["checked"] = list(checked)
    (environment / _FILE).write_text(json.dumps(record) + "\n", encoding="utf-8")


def recorded_setup() -> tuple[list[str], list[str], list[str]]:
    """The arguments that make this environment again, the modules that failed, and all it tried."""
    try:
        record = json.loads(Path(sys.prefix, _FILE).read_bytes())
        path, *options = record.get("setup") or ["."]
    except (OSError, ValueError, AttributeError):
        return [], [], []
    path = os.path.relpath(Path(sys.prefix).parent / path)
    return [path, *options, "--replace"], record.get("failing", []), record.get("checked", [])


def recorded_version() -> str | None:
    """The `--as` of the environment that is running. Raises ValueError if its file is damaged."""
    file = Path(sys.prefix, _FILE)
    if not file.exists():
        return None
    try:
        return str(json.loads(file.read_bytes())["as"])
    except (ValueError, LookupError, TypeError):
        raise ValueError(f'{file} should hold the JAX release, as in {{"as": "0.3.25"}}') from None


def how_to_add(extra: str) -> str:
    """Advice for a missing extra. An environment that `setup` made has no pip."""
    if Path(sys.prefix, _FILE).exists():
        return "make this environment again with `jax-compat setup --replace`"
    return f'pip install "jax-compat[{extra}]"'
