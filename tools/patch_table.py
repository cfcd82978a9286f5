"""Writes the table at the end of patches.md from the records: python tools/patch_table.py"""

from pathlib import Path

from compat._runtime.patches import OWN_PATCHES

PAGE = Path(__file__).parents[1] / "docs/patches.md"
HEADING = "\n## All other patches\n"
HEAD = """
`python tools/patch_table.py` generates this table. An empty cell means any release.

| Id | Targets | `--as` | Installed | Callers | Reason | Instead |
|-|-|-|-|-|-|-|
"""


def line(patch):
    targets = ", ".join(f"`{target}`" for target in patch.targets.split())
    only = f" (only with `{patch.only_with}`)" if patch.only_with else ""
    releases = [f"`{bounds}`" if bounds else "" for bounds in (patch.written_for, patch.installed)]
    cells = [f"`{patch.id}`{only}", targets, *releases, patch.callers, patch.reason, patch.advice]
    return f"| {' | '.join(cells)} |\n"


def page():
    text = PAGE.read_text(encoding="utf-8").partition(HEADING)[0]
    return text + HEADING + HEAD + "".join(map(line, OWN_PATCHES))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
