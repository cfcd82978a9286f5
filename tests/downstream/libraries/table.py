"""Writes the support table of docs/libraries.md from the stored results."""

import json
import re
from pathlib import Path

from packaging.version import Version
from stacks import STACKS, WIDER, WIDER_STACKS

RESULTS = Path(__file__).resolve().with_name("results.json")
PAGE = RESULTS.parents[3] / "docs/libraries.md"


def update(file, key, value):
    entries = {**(json.loads(file.read_text()) if file.exists() else {}), key: value}
    lines = (f" {json.dumps(key)}: {json.dumps(entries[key])}" for key in sorted(entries))
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def cell(outcomes):
    if outcomes is None:
        return "not run"
    failed = [f"**`{name}` fails**" for name, one in outcomes.items() if isinstance(one, str)]
    largest = max((one for one in outcomes.values() if not isinstance(one, str)), default=0)
    return "; ".join([f"{largest:.0e}".replace("e-0", "e-") if largest else "0", *failed])


def page():
    text = with_table(PAGE.read_text(encoding="utf-8"), ["Flax", "Haiku", "Optax", "Chex"], STACKS)
    return with_table(text, list(WIDER), WIDER_STACKS)


def with_table(text, libraries, stacks):
    results = json.loads(RESULTS.read_text())
    hosts = sorted({key.split()[0] for key in results}, key=Version)
    rows = [[*libraries, "Recorded on JAX", *(f"On {jax}" for jax in hosts)]]
    for stack in stacks:
        cells = (cell(results.get(f"{jax} {stack.day}")) for jax in hosts)
        rows.append([*stack.cells, stack.jax, *cells])
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    lines.insert(1, "|-" * len(rows[0]) + "|\n")
    table = rf"^\| {libraries[0]} \| {libraries[1]} \|.*\n(\|.*\n)*"
    return re.sub(table, lambda _: "".join(lines), text, count=1, flags=re.M)
