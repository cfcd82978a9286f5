"""Writes supported-names.md from the table of moves: python docs/supported_names.py"""

from pathlib import Path

from compat._moves import TOPICS

PAGE = Path(__file__).with_name("supported-names.md")
INTRODUCTION = """\
# Supported names

Generated from the table of moves in `compat/_moves/` by `python docs/supported_names.py`.

The [runner](runner.md) puts each name back, unless the installed release still serves it
faithfully. A name marked *not revived* raises an error that gives its advice.
[`fix`](scan-and-fix.md) writes the replacement where there is one. *Removed* counts the releases
of the name's own library, and is empty for a name that still exists but has changed.
"""


def row(move):
    replacement = move.native or move.stand_in
    notes = [
        f"`{replacement}`" if replacement else "",
        "" if move.revived else "*not revived*",
        f"revived only with `--as` below {move.restored_below}" if move.restored_below else "",
        move.advice.replace("|", "\\|"),
    ]
    kind = f" ({move.kind})" if move.kind in ("module", "option") else ""
    return f"| `{move.old}`{kind} | {move.removed or ''} | {'; '.join(filter(None, notes))} |"


def page():
    lines = [INTRODUCTION]
    for topic, moves in TOPICS.items():
        lines += [f"## {topic}\n", "| Old | Removed | Now |\n|-|-|-|"]
        lines += [*map(row, sorted(moves, key=lambda move: move.old.lower())), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
