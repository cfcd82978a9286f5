"""Writes changed-behaviour.md from the table of moves: python docs/changed_behaviour.py"""

from pathlib import Path

from packaging.version import Version

from compat._moves import CHANGE_TOPICS

PAGE = Path(__file__).with_name("changed-behaviour.md")
INTRODUCTION = """\
# Changed behaviour

Generated from the table of moves in `compat/_moves/` by `python docs/changed_behaviour.py`.

These are the known cases in which the same code gives another result on today's JAX. *Changed* is
the first release with the new behaviour. The [runner](runner.md#what---as-decides) restores a row
only when `--as` is older than that, and never one marked *not restored*. `--report` and
[`scan`](scan-and-fix.md#changed-behaviour) use the names in the first column.
"""


def sentence(clause):
    return clause[0].upper() + clause[1:] + "."


def row(change):
    what = [sentence(change.old), sentence(f"now {change.new}")]
    if change.since:
        what.append(f"The old way began in {change.since}.")
    if change.example:
        what.append(f"Example: `{change.example}`")
    runner = "restored" if change.is_restored else f"*not restored*: {change.why_not}"
    if change.restorer and not change.for_libraries:
        runner += ", but not for libraries"
    cells = [change.name, change.changed, " ".join(what), runner, change.advice]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def page():
    lines = [INTRODUCTION]
    for topic, changes in CHANGE_TOPICS.items():
        lines += [f"## {topic}\n", "| Name | Changed | What | Runner | Without it |\n|-|-|-|-|-|"]
        lines += [*map(row, sorted(changes, key=lambda change: Version(change.changed))), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
