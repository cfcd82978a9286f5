"""Names the documented difference between releases that a found one matches."""

import importlib.metadata
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from packaging.version import Version

from ..._catalog import CHANGES, Change
from .findings import Difference, Pair
from .recording import Use


class Cause(NamedTuple):
    #: The name of the row, and the page that has it.
    row: str
    page: str
    text: str
    #: The line of the program that uses it.
    site: str
    #: False for a change in some corner of a function, of which we know only that it ran.
    is_likely: bool = True


@dataclass(frozen=True)
class _Deliberate:
    """A row of MIGRATION.md's deliberate differences."""

    row: str
    text: str
    #: The functions of `jax.lax`, or others by their whole path, of which a use points to it.
    functions: str
    before: str = "0.4.31"
    #: Whether an old element and a new one show it.
    shows: Callable[[float, float], bool] = lambda old, new: True

    @property
    def paths(self) -> list[str]:
        return [name if "." in name else f"jax.lax.{name}" for name in self.functions.split()]


_MIGRATION, _CHANGED = "MIGRATION.md", "docs/changed-behaviour.md"
_DELIBERATE = (
    _Deliberate(
        "ppermute and pshuffle over a vectorised axis",
        "the old release applied the inverse permutation",
        "ppermute pshuffle",
        before="0.2.26",
    ),
    _Deliberate(
        "pmax of negative floats across CPU devices",
        "the old release gave the smallest positive float",
        "pmax",
        shows=lambda old, new: new < 0 < old < 1e-37,
    ),
    _Deliberate(
        "pmax and pmin of a NaN on CPUs",
        "the old release dropped a NaN between devices",
        "pmax pmin",
        shows=lambda old, new: math.isnan(new),
    ),
    _Deliberate(
        "pargmax and pargmin of a NaN",
        "the old release gave 2**31 - 1",
        "jax.numpy.argmax jax.numpy.argmin",
        shows=lambda old, new: old == 2**31 - 1,
    ),
    _Deliberate(
        "xeinsum and einsum braces",
        "the old release ignored the order of the result's letters",
        "xeinsum",
    ),
)

#: What an old side's last words mean.
_FAILURES = {
    r"AllReduce for computation": "The old CPU backend cannot all-reduce bfloat16. Compute in "
    "float32 for this check, or record on an accelerator.",
    r"replicas? .*partitions|[Pp]jit.*(only|not).*(TPU|supported)|num_partitions": "The old CPU "
    "backend cannot partition a program, which pjit needs. Use --devices 1, or record on a TPU.",
    r"UNIMPLEMENTED|Unimplemented": "The old CPU backend cannot do this. Record on the accelerator "
    "that the program was written for.",
    r"requires \d+ logical devices|cannot reshape array of size 1 ": (
        "The program may need more devices. Set their number with --devices."
    ),
    r"No module named '(?!jax)": (
        "A package is missing. The old environment contains the packages that the program "
        "imports and that are also installed here. Add another with --with."
    ),
    r"module 'jax[\w.]*' has no attribute|from 'jax|No module named 'jax": (
        "This release of JAX lacks a name that the program uses. Choose another release with --as."
    ),
    r"SyntaxError": "That JAX release runs on an old Python. Give a newer one with --old-python.",
}


def explain_failure(error: str) -> str | None:
    said = re.sub(r"(?m)^  (File |  ).*", "", error)  # and not the lines of source in a traceback
    return next((why for pattern, why in _FAILURES.items() if re.search(pattern, said)), None)


def functions_to_note(real: Version, imitated: Version) -> list[str]:
    """Those of which a use could explain a difference. Methods and NumPy's cannot be watched."""
    paths = [path for row in _DELIBERATE for path in row.paths]
    paths += [path for change in _changes_between(real, imitated) for path in change.functions]
    return [path for path in paths if re.fullmatch(r"jax(\.[a-z_]+)*\.\w+", path)]


def causes_of(pair: Pair, real: Version, imitated: Version) -> list[Cause]:
    """`real` is the release that ran, and `imitated` the runner's `--as`."""
    difference = pair.judgement.first
    assert difference
    uses = pair.new.uses_before if difference.is_input else pair.new.uses
    found = [
        *_gradients(uses),
        *_deliberate(difference, uses, real),
        *_changed(uses, real, imitated),
    ]
    return list({cause.row: cause for cause in reversed(found)}.values())[::-1]


def _gradients(uses: tuple[Use, ...]) -> Iterator[Cause]:
    for use in uses:
        if use.gradient and use.name in ("xmap", "soft_pmap"):
            text = (
                f"this gradient is taken outside the {use.name} called at {use.site}. The old "
                "gradient was often too large by the size of the axis, and jax-compat gives the "
                "true one"
            )
            yield Cause("Gradients taken outside a map", _MIGRATION, text, use.gradient)


def _deliberate(difference: Difference, uses: tuple[Use, ...], real: Version) -> Iterator[Cause]:
    old, new = difference.gap.old, difference.gap.new
    if isinstance(old, int | float) and isinstance(new, int | float):
        for row in _DELIBERATE:
            if real < Version(row.before) and row.shows(old, new):
                sites = (use.site for use in uses if use.name in row.paths)
                yield from (Cause(row.row, _MIGRATION, row.text, site) for site in sites)


def _changed(uses: tuple[Use, ...], real: Version, imitated: Version) -> Iterator[Cause]:
    for change in _changes_between(real, imitated):
        text = f"before JAX {change.changed}, {change.old}; now {change.new}"
        if change.is_restored:
            text += f". JAX {real} and --as {imitated} are on different sides of that change"
        sites = (use.site for use in uses if use.name in change.functions)
        yield from (Cause(change.name, _CHANGED, text, site, change.is_restored) for site in sites)


def _changes_between(real: Version, imitated: Version) -> Iterator[Change]:
    """Those in which the runner does not do as the real release did."""
    installed = Version(importlib.metadata.version("jax"))
    for change in CHANGES:
        is_restored = change.is_restored and change.held_in(imitated)
        if re.fullmatch(r".* raises? an error", change.new):
            continue  # and so gives no other number
        if change.held_in(real) != (is_restored or change.held_in(installed)):
            yield change
