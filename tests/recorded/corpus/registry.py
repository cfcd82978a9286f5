"""The list of programs, and their results as JSON."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Program(NamedTuple):
    run: Callable
    #: Whether raising is the point. For any other program, a release that raised is ignored.
    raises: bool
    #: Releases that are not asked, because they crash or are known to be wrong, with the reason.
    without: dict


PROGRAMS = {}


def add(name, run, raises=False, without=None):
    assert name not in PROGRAMS, name
    PROGRAMS[name] = Program(run, raises, without or {})


def program(run=None, **options):
    """Register a function under its name, as `@program` or `@program(without=...)`."""
    if run is None:
        return lambda run: program(run, **options)
    add(run.__name__, run, **options)
    return run


def encode(result):
    """Containers stay; an array becomes {"dtype[shape]": elements}."""
    if result is None or isinstance(result, str):
        return result
    if isinstance(result, dict):
        return {key: encode(value) for key, value in sorted(result.items())}
    if isinstance(result, (list, tuple)):
        return [encode(value) for value in result]
    array = np.asarray(result)
    elements = array.ravel()
    if array.dtype.kind == "c":
        elements = np.concatenate([elements.real, elements.imag])
    if array.dtype.kind in "biu":
        numbers = elements.tolist()
    else:
        numbers = [float(f"{float(x):.6g}") for x in elements]
    return {f"{array.dtype}{list(array.shape)}": numbers}
