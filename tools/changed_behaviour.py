"""Writes changed-behaviour.md from the catalog: python tools/changed_behaviour.py"""

from pathlib import Path

from packaging.version import Version

from compat._catalog import CHANGE_TOPICS
from compat._catalog.xla_flags import REMOVED_FLAGS
from compat._runtime.registry import PATCHES

PAGE = Path(__file__).parents[1] / "docs/changed-behaviour.md"
INTRODUCTION = """\
# Changed behaviour

Generated from the catalog in `compat/_catalog/` by `python tools/changed_behaviour.py`.

These are the known cases in which the same code gives another result on today's JAX. *Changed* is
the first release with the new behaviour. The [runner](runner.md) restores a behaviour only when
`--as` is older than that, and never one marked *not restored*. The name in the first column is the
id of its [patch](patches.md), and [`scan`](scan-and-fix.md#changed-behaviour) uses it too.

- The program and the libraries that it calls get the old behaviour. A few patches are *not for
  libraries*: today's Flax, Haiku, Optax, Chex, Equinox and Orbax would trip over them.
- A call with an option that the old release lacked, such as `mode='fill'`, keeps today's meaning.
- JAX's switches for other sampling algorithms stay off, unless their variable is set.
- Code that meets no change compiles as it would without the runner.
  [The cost of an eager call](#cost) is below.

The examples use `key = random.PRNGKey(7)`, a vector of floats `x`, one of integers `i`, and
matrices `m` and `s`. `mesh` has 4 by 2 devices, with axes `a` and `b`, and `on_each_device` is a
`shard_map` over it. `order_on` calls `create_device_mesh` on a description of other hardware. The
tests compare the examples with the answers of real releases.
"""
AROUND = """\
## Old checkpoints

A pickle of arrays from any release since 0.2.12 loads under the runner. That
covers sharded arrays, which arrive on one device, keys of both kinds, bfloat16 and weak types. It
covers Haiku's mappings, Optax's states, shapes and partition specs around them too, unless the file
is from a later JAX than the installed one. `numpy.load` reads them as well. The patches for the
following cases [depend on `--as`](patches.md#all-other-patches), and the default gets them all.

- Before JAX 0.4.7, bfloat16 was pickled as `builtins.bfloat16`, so the runner defines that.
- An Optax state whose fields have changed, such as `adafactor`'s from 0.0.9, arrives in the form of
  the installed Optax.
- The first releases of `ml_dtypes` wrote bfloat16 with flags that damage today's dtype for the
  whole process. The runner repairs it after `pickle.load`, `pickle.loads` and `pickle.Unpickler`,
  and for any reader if the array was JAX's.

## Old launch settings

- `tpu_driver`, by option, variable, flag or `setup_tpu()`, gets one notice, and the local devices
  are used. The address in `jax_backend_target` is not called unless `jax_platforms` names `proxy`.
- XLA reads no further than a bare word in `XLA_FLAGS`, such as `intra_op_parallelism_threads=1`.
  `--devices` holds all the same.
- {flags} flags that XLA has dropped, such as `--xla_gpu_enable_async_collectives`, would abort the
  process. They are left out, with one notice.
- `jaxlib.xla_extension` and `jax.lib.xla_extension`
  [import](supported-names.md#jaxlibs-extension-module), with their classes of devices.

## Cost

A restored function has a wrapper, which adds nothing to a call of compiled code.
`python benchmarks/restoring.py` times 26 eager calls under `--as 0.2.12`, which restores the most.
On JAX 0.12.2 and a two-core virtual machine, restoring adds under 3 µs to each. Together with the
wrappers for old keywords, `randint` and `linalg.solve` gain up to 4 µs, and
`softmax` 7 µs of 195.
"""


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
        lines += [f"## {topic}\n", "| Name | Changed | What | Runner | Without it |\n|-|-|-|-|-|"]
        lines += [*map(line, sorted(changes, key=lambda change: Version(change.changed))), ""]
    flags = sum(len(names.split()) for names in REMOVED_FLAGS.values())
    return "\n".join([*lines, AROUND.format(flags=flags)])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
