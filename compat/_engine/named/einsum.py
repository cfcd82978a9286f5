"""einsum with named axes in braces."""

import re
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.numpy import einsum as _positional_einsum
from jax.typing import ArrayLike

from .pdot import pdot

_TERM = re.compile(r"([a-zA-Z]*)(?:\{((?:[^{},]+(?:,[^{},]+)*)?)\})?")
_COMMA_OUTSIDE_BRACES = re.compile(r",(?![^{]*\})")


class MalformedSpecError(ValueError, AssertionError):
    """Old releases parsed the spec with assertions."""


class _Term(NamedTuple):
    """The axes of one operand, or of the result."""

    letters: str
    names: tuple[str, ...]


def einsum(*operands: Any, _use_xeinsum: bool = False, **options: Any) -> jax.Array:
    """`jax.numpy.einsum`, which also takes named axes in braces: see `xeinsum`."""
    has_braces = operands and isinstance(operands[0], str) and "{" in operands[0]
    if not (_use_xeinsum or has_braces):
        return _positional_einsum(*operands, **options)
    options.pop("optimize", None)
    if options.pop("out", None) is not None:
        raise NotImplementedError("einsum cannot write to `out`: JAX arrays are immutable.")
    return xeinsum(*operands, **options)


def xeinsum(
    spec: str, *operands: ArrayLike, precision: Any = None, preferred_element_type: Any = None
) -> jax.Array:
    """An einsum whose terms list named axes in braces after their letters.

    In `'k{b,i},k{i}->{b}'` the dimension `k` and the named axis `i` are contracted, because the
    result lacks them.
    """
    terms, result = _parse(spec, len(operands))
    values = [jnp.asarray(operand, preferred_element_type) for operand in operands]
    for place, (value, term) in enumerate(zip(values, terms)):
        if value.ndim != len(term.letters):
            raise MalformedSpecError(
                f"Spec {spec!r} gives operand {place} the dimensions {term.letters!r}, but its "
                f"shape is {value.shape}. Named axes go in braces and are not part of the shape."
            )

    value, term = _sum_out(values[0], terms[0], [*terms[1:], result])
    for place in range(1, len(terms)):
        later = [*terms[place + 1 :], result]
        other = _sum_out(values[place], terms[place], [term, *later])
        value, term = _contract((value, term), other, later, precision)
    return value.transpose([term.letters.index(letter) for letter in result.letters])


def _parse(spec: str, count: int) -> tuple[list[_Term], _Term]:
    inputs, arrow, output = "".join(spec.split()).partition("->")
    matches = [_TERM.fullmatch(text) for text in [*_COMMA_OUTSIDE_BRACES.split(inputs), output]]
    if not arrow or None in matches:
        raise MalformedSpecError(
            f"Cannot read the spec {spec!r}. Write letters and then names in braces for each "
            "operand, and give the result after an arrow, as in 'ij{b},j{b}->i{b}'."
        )
    *terms, result = (
        _Term(match[1], tuple(dict.fromkeys(match[2].split(","))) if match[2] else ())
        for match in filter(None, matches)
    )
    if len(terms) != count:
        raise MalformedSpecError(f"Spec {spec!r} describes {len(terms)} operands, but got {count}.")
    known = _restricted(result, terms)
    if known != result:
        raise MalformedSpecError(
            f"The result of spec {spec!r} repeats an axis, or has one that no operand has."
        )
    return terms, result


def _restricted(term: _Term, others: list[_Term]) -> _Term:
    """The axes of `term` that one of `others` also has, each once."""
    letters = (x for x in dict.fromkeys(term.letters) if any(x in o.letters for o in others))
    names = (x for x in dict.fromkeys(term.names) if any(x in o.names for o in others))
    return _Term("".join(letters), tuple(names))


def _sum_out(value: jax.Array, term: _Term, others: list[_Term]) -> tuple[jax.Array, _Term]:
    """Sum over the axes that only this operand has."""
    kept = _restricted(term, others)
    if kept.letters != term.letters:
        value = _positional_einsum(f"{term.letters}->{kept.letters}", value)
    summed = tuple(name for name in term.names if name not in kept.names)
    return (lax.psum(value, summed) if summed else value), kept


def _contract(
    left: tuple[jax.Array, _Term],
    right: tuple[jax.Array, _Term],
    later: list[_Term],
    precision: Any,
) -> tuple[jax.Array, _Term]:
    """Multiply two operands, and sum over the shared axes that no later term has."""
    (x, x_term), (y, y_term) = left, right
    shared = _restricted(x_term, [y_term])
    batch = _restricted(shared, later)
    letters = [letter for letter in shared.letters if letter not in batch.letters]
    names = tuple(name for name in shared.names if name not in batch.names)

    def positions(letters: Any) -> tuple[list[int], list[int]]:
        return list(map(x_term.letters.index, letters)), list(map(y_term.letters.index, letters))

    product = pdot(x, y, names, positions(letters), positions(batch.letters), precision)
    free = "".join(x for x in x_term.letters + y_term.letters if x not in shared.letters)
    return product, _restricted(_Term(batch.letters + free, x_term.names + y_term.names), later)
