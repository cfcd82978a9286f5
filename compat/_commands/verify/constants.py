"""Makes inputs of the arrays that a call closes over, such as weights, to move them too."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import numpy as np

from .noise import Input, Rerun, is_scalar
from .recorder.arrays import as_array, on_host
from .recorder.summary import is_float
from .rounding import rounding_anew


class Opener:
    def __init__(self) -> None:
        #: By the text of the jaxpr, and whether it rounds anew.
        self._compiled: dict[tuple[str, bool], Callable[..., Any]] = {}

    def open(
        self, traced: Any, inputs: dict[str, Input], paths: list[str], rounds_anew: bool
    ) -> tuple[dict[str, Input], Rerun] | None:
        """The inputs with the constants among them, and a way to run on those. `traced` is a closed
        jaxpr with results at these paths. None if that would be no other run than the plain one."""
        constants = {id(each): each for each in _constants(traced)}
        own = {f"constant {number}": _as_input(x) for number, x in enumerate(constants.values())}
        has_floats = any(is_float(x.values.dtype) and x.values.size > 1 for x in own.values())
        if not (has_floats or rounds_anew):
            return None
        if (key := (str(traced), rounds_anew)) not in self._compiled:
            jaxpr = rounding_anew(traced) if rounds_anew else traced
            self._compiled[key] = jax.jit(functools.partial(_evaluate_with, jaxpr, list(constants)))
        compiled = self._compiled[key]
        firsts = {id(each.leaf): path for path, each in inputs.items() if not is_scalar(each.leaf)}

        def rerun(values: dict[str, np.ndarray], wanted: Iterable[str]) -> dict[str, np.ndarray]:
            arrays = [inputs[path].make(values[path]) for path in firsts.values()]
            given = [each.make(values[name]) for name, each in own.items()]
            results = dict(zip(paths, compiled(given, [getattr(x, "array", x) for x in arrays])))
            return {path: on_host(as_array(results[path])) for path in wanted}

        return inputs | own, rerun


def _as_input(constant: Any) -> Input:
    if isinstance(constant, jax.Array) and as_array(constant) is not constant:  # a key
        return Input([], np.zeros(0, bool), lambda _: constant)
    values = np.asarray(constant)
    return Input(values, values, np.asarray)


def _is_jit(eqn: Any) -> bool:
    return eqn.primitive.name in ("jit", "pjit")


def _constants(traced: Any) -> Iterator[Any]:
    yield from traced.consts
    for eqn in traced.jaxpr.eqns:
        yield from (atom.val for atom in eqn.invars if hasattr(atom, "val") and atom.aval.shape)
        yield from _constants(eqn.params["jaxpr"]) if _is_jit(eqn) else ()


def _evaluate_with(traced: Any, ids: list[int], constants: list[Any], args: list[Any]) -> list[Any]:
    return _evaluate(traced, dict(zip(ids, constants)), args)


def _evaluate(traced: Any, constants: dict[int, Any], args: list[Any]) -> list[Any]:
    jaxpr = traced.jaxpr
    known = {var: constants[id(value)] for var, value in zip(jaxpr.constvars, traced.consts)}
    known.update(zip(jaxpr.invars, args))

    def read(atom: Any) -> Any:
        return constants.get(id(atom.val), atom.val) if hasattr(atom, "val") else known[atom]

    for eqn in jaxpr.eqns:
        operands = list(map(read, eqn.invars))
        if _is_jit(eqn):
            results = _evaluate(eqn.params["jaxpr"], constants, operands)
        else:
            params = eqn.primitive.get_bind_params(eqn.params)
            functions, params = params if isinstance(params, tuple) else ((), params)
            results = eqn.primitive.bind(*functions, *operands, **params)
        known.update(zip(eqn.outvars, results if eqn.primitive.multiple_results else [results]))
    return list(map(read, jaxpr.outvars))
