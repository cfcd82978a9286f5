"""Writes supported-names.md from the catalog: python tools/supported_names.py"""

from collections import defaultdict
from pathlib import Path

from compat._catalog import TOPICS
from compat._runtime.registry import PATCHES

PAGE = Path(__file__).parents[1] / "docs/supported-names.md"
INTRODUCTION = """\
# Supported names

Generated from the catalog in `compat/_catalog/` by `python tools/supported_names.py`.

The [runner](runner.md) restores each of these names, unless the installed release still has it
with its old meaning. Using a name that is marked *not restored* raises an error with the advice
shown here. [`fix`](scan-and-fix.md) writes the replacement where there is one.

Each old name is also the id of its [patch](patches.md). *Removed* is a release of the name's own
library, and is empty if the name still exists but has changed. *`--as`* gives the versions that
get the patch, and is empty if all versions do.
"""


def name_of(entry):
    return f"`{entry.old}`" + (f" ({entry.kind})" if entry.kind in ("module", "option") else "")


def facts_of(entry):
    """The cells after the name."""
    replacement, patch = entry.native or entry.stand_in, PATCHES.get(entry.old)
    notes = [
        f"`{replacement}`" if replacement else "",
        "" if entry.restored else "*not restored*",
        entry.advice.replace("|", "\\|"),
    ]
    versions = patch.written_for.replace("<", "below ") if patch else ""
    return entry.removed or "", versions, "; ".join(filter(None, notes))


def table(entries):
    """Names with the same facts share a line."""
    names = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.old.lower()):
        names[facts_of(entry)].append(name_of(entry))
    lines = [f"| {' | '.join([', '.join(names[facts]), *facts])} |" for facts in names]
    return "\n".join(["| Old name | Removed | `--as` | What to write now |\n|-|-|-|-|", *lines])


def page():
    sections = [f"## {topic}\n\n{table(entries)}\n" for topic, entries in TOPICS.items()]
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
