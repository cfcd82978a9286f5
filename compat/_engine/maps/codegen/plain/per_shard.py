"""The old shard_map."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from .calls import (
    _equations,
    _has_custom_vjp,
    _is_traced,
    _is_under_jit,
    _per_leaf,
    _traced,
    _without_gradient,
)
from .meshes import _WRITTEN_FOR
from .named import _jax_shard_map


def shard_map(
    f: Callable, mesh: Any, in_specs: Any, out_specs: Any, check_rep: bool = True, auto: Any = ()
) -> Any:
    """`jax.shard_map` without its check, so that a gradient in the body is each device's own.

    Only a `custom_vjp` that is differentiated from outside needs the check. It gets it if that
    changes nothing in the body, and raises an error otherwise.
    """
    if not hasattr(jax, "shard_map"):  # it still has its old meaning
        return _jax_shard_map(f, mesh, in_specs, out_specs, check_rep, auto)
    rules_need_check = check_rep and not (0, 4, 3) <= _WRITTEN_FOR < (0, 4, 16)

    def spread(args: tuple, check: bool) -> tuple:
        leaves, tree = jax.tree.flatten(args)
        specs = _per_leaf(in_specs, args)

        def body(shards: list) -> Any:  # an argument whose spec is None is passed as it is
            merged = (x if spec is None else s for x, s, spec in zip(leaves, shards, specs))
            return f(*tree.unflatten(merged))

        shards = [None if spec is None else x for x, spec in zip(leaves, specs)]
        return _jax_shard_map(body, mesh, (specs,), out_specs, check, auto), shards

    @functools.wraps(f, updated=())
    def mapped(*args: Any) -> Any:
        unchecked, shards = spread(args, check=False)
        if not rules_need_check:
            return (jax.jit(unchecked) if auto else unchecked)(shards)
        jaxpr, run = _traced(unchecked, shards)
        is_transformed = _is_under_jit() or _is_traced((shards, jaxpr.consts))
        if is_transformed and _has_custom_vjp(jaxpr):
            try:
                checked, run_checked = _traced(*spread(args, check=True))
            except (TypeError, ValueError):
                checked = None
            is_same = checked is not None and _operations(checked) == _operations(jaxpr)
            refusal = (
                "From outside this shard_map, a custom_vjp in its body would get only a share of "
                "the gradient. Take the gradient in the body, or rewrite it for check_vma=True."
            )
            run = run_checked if is_same else functools.partial(_without_gradient, run, refusal)
        return jax.jit(run)() if auto or (is_transformed and not _is_under_jit()) else run()

    return mapped


def _operations(jaxpr: Any) -> list:
    names = (eqn.primitive.name.removesuffix("_invariant") for eqn in _equations(jaxpr))
    return [name for name in names if name not in ("pvary", "pbroadcast")]
