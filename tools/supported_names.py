"""Writes supported-names.md from the catalog: python tools/supported_names.py"""

from pathlib import Path

from compat._catalog import TOPICS
from compat._runtime.registry import PATCHES

PAGE = Path(__file__).parents[1] / "docs/supported-names.md"
INTRODUCTION = """\
# Supported names

Generated from the catalog in `compat/_catalog/` by `python tools/supported_names.py`.

The [runner](runner.md) restores each name, unless the installed release still serves it
faithfully. The first column is the id of its [patch](patches.md). A name marked *not restored*
raises an error that gives its advice. [`fix`](scan-and-fix.md) writes the replacement where there
is one. *Removed* counts the releases of the name's own library, and is empty for a name that still
exists but has changed. *`--as`* gives the versions that get the patch, and is empty if all do.
"""


def line(entry):
    replacement, patch = entry.native or entry.stand_in, PATCHES.get(entry.old)
    notes = [
        f"`{replacement}`" if replacement else "",
        "" if entry.revived else "*not restored*",
        entry.advice.replace("|", "\\|"),
    ]
    cells = [
        f"`{entry.old}`" + (f" ({entry.kind})" if entry.kind in ("module", "option") else ""),
        entry.removed or "",
        patch.written_for.replace("<", "below ") if patch else "",
        "; ".join(filter(None, notes)),
    ]
    return f"| {' | '.join(cells)} |"


def page():
    lines = [INTRODUCTION]
    for topic, entries in TOPICS.items():
        lines += [f"## {topic}\n", "| Old | Removed | `--as` | Now |\n|-|-|-|-|"]
        lines += [*map(line, sorted(entries, key=lambda entry: entry.old.lower())), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
