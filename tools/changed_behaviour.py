"""Writes changed-behaviour.md from the catalog: python tools/changed_behaviour.py"""

from pathlib import Path

from packaging.version import Version

from compat._catalog import CHANGE_TOPICS
from compat._runtime.registry import PATCHES

PAGE = Path(__file__).parents[1] / "docs/changed-behaviour.md"
INTRODUCTION = """\
# Changed behaviour

Generated from the catalog in `compat/_catalog/` by `python tools/changed_behaviour.py`.

These are the known cases in which the same code gives another result on today's JAX. *Changed in*
is the first release with the new behaviour. The [runner](runner.md) restores the old behaviour if
`--as` is older than that, unless the entry says *not restored*. The first column is the id of the
[patch](patches.md), which [`scan`](scan-and-fix.md#changed-behaviour) uses too.

- The program and the libraries that it calls get the old behaviour. A few patches are *not for
  libraries*, because they would break today's Flax, Haiku, Optax, Chex, Equinox and Orbax.
- A call with an option that the old release lacked, such as `mode='fill'`, keeps today's meaning.
- JAX's options for other sampling algorithms stay off, unless their environment variable is set.
- Code that uses no changed behaviour compiles as it would without the runner. A patch adds
  [a few microseconds](performance.md#the-cost-of-patches) to an eager call.

The examples use `key = random.PRNGKey(7)`, a float vector `x`, an integer vector `i`, and
matrices `m` and `s`. `mesh` has 4 by 2 devices, with axes `a` and `b`, and `on_each_device` is a
`shard_map` over it. `order_on` calls `create_device_mesh` on a description of other hardware. The
tests compare each example's result with that of real old releases.
"""
HEAD = "| Id | Changed in | What changed | Under the runner | Without the runner |\n|-|-|-|-|-|"


def sentence(clause):
    return clause[0].upper() + clause[1:] + "."


def line(change):
    what = [sentence(change.old), sentence(f"now {change.new}")]
    if change.since:
        what.append(f"The old way began in {change.since}.")
    if change.example:
        what.append(f"Example: `{change.example}`")
    runner = "restored" if change.is_restored else f"*not restored*: {change.why_not}"
    if change.built_in:
        runner += " by jax-compat's own functions, with no patch"
    elif change.restorer and PATCHES[change.name].callers == "program":
        runner += ", but not for libraries"
    cells = [change.name, change.changed, " ".join(what), runner, change.advice]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def page():
    lines = [INTRODUCTION]
    for topic, changes in CHANGE_TOPICS.items():
        lines += [f"## {topic}\n", HEAD]
        lines += [*map(line, sorted(changes, key=lambda change: Version(change.changed))), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
