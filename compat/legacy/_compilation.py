"""Old ways to compile, and to set up how JAX compiles."""

import contextlib
import functools
import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental.compilation_cache import compilation_cache
from jax.sharding import PartitionSpec

from .._engine.maps.shard_map import shard_map as old_shard_map
from .._jax import shard_map as todays_shard_map
from .._jax import x64_context
from .._jax.backends import with_tuple_of_arguments
from .._settings import SHARD_MAP_TYPES_FROM, settings

_NEEDS_A_VALUE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)
_FIRST_ORDER = ("static_argnums", "device", "backend", "donate_argnums")
_LATER_ORDER = (
    "in_shardings",
    "out_shardings",
    "static_argnums",
    "static_argnames",
    "donate_argnums",
)


def jit(fun: Callable, *options: Any, **keywords: Any) -> Any:
    """`jax.jit`, with `fun` by keyword or the options by position, in either of their orders."""
    is_first_order = all(
        isinstance(leaf, int) for leaf in jax.tree.leaves(options[:1], lambda x: x is None)
    )
    names = _FIRST_ORDER if is_first_order else _LATER_ORDER
    if len(options) > len(names):
        raise TypeError(f"jit takes only {', '.join(names)} by position. Use keywords.")
    return jax.jit(fun, **dict(zip(names, options)), **keywords)


def checkpoint(
    fun: Callable,
    concrete: bool = False,
    prevent_cse: bool = True,
    policy: Callable | None = None,
    **options: Any,
) -> Callable:
    """`jax.checkpoint`. With `concrete`, `fun` may branch on the values of its arguments.

    If it branches on one that is being differentiated, it is not rematerialised. That costs
    memory, and changes no result.
    """

    def rematerialised(function: Callable) -> Callable:
        return jax.checkpoint(function, prevent_cse=prevent_cse, policy=policy, **options)

    if not concrete or options:
        return rematerialised(fun)

    @functools.wraps(fun)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            # What is concrete stays so, since it is only closed over.
            return rematerialised(lambda: fun(*args, **kwargs))()
        except _NEEDS_A_VALUE:
            return fun(*args, **kwargs)

    return call


def xla_computation(
    fun: Callable,
    static_argnums: Any = (),
    axis_env: Sequence[tuple[Hashable, int]] | None = None,
    in_parts: None = None,
    out_parts: None = None,
    backend: str | None = None,
    tuple_args: bool = False,
    instantiate_const_outputs: bool | None = None,
    return_shape: bool = False,
    donate_argnums: Any = (),
) -> Callable:
    """A function from example arguments to the XLA computation of `fun`.

    With `axis_env` it is the program of each device of a mesh that has those axes.
    """
    if in_parts is not None or out_parts is not None:
        raise NotImplementedError(
            "in_parts and out_parts belonged to sharded_jit, which is gone. Lower a pjit instead."
        )

    def computation(*args: Any, **kwargs: Any) -> Any:
        device = jax.local_devices(backend=backend)[0]
        jitted = jax.jit(
            _with_axes(fun, dict(axis_env), device) if axis_env else fun,
            static_argnums=static_argnums,
            donate_argnums=donate_argnums,
            keep_unused=True,
        )
        platforms = ({"gpu": "cuda"}.get(device.platform, device.platform),)
        lowered = jitted.trace(*args, **kwargs).lower(lowering_platforms=platforms)
        hlo = with_tuple_of_arguments(lowered) if tuple_args else lowered.compiler_ir("hlo")
        return (hlo, jitted.eval_shape(*args, **kwargs)) if return_shape else hlo

    return computation


def _with_axes(fun: Callable, sizes: dict[Hashable, int], device: Any) -> Callable:
    # An abstract mesh, as the computation may be meant for more devices than there are.
    mesh = jax.sharding.Mesh(np.full(tuple(sizes.values()), device), tuple(sizes)).abstract_mesh

    @functools.wraps(fun)
    def on_each_device(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = jax.tree.flatten((args, kwargs))
        traced = {n: leaf for n, leaf in enumerate(leaves) if isinstance(leaf, jax.core.Tracer)}

        def body(traced: dict) -> Any:
            args, kwargs = structure.unflatten([traced.get(*leaf) for leaf in enumerate(leaves)])
            return fun(*args, **kwargs)

        return todays_shard_map(body, mesh, PartitionSpec(), PartitionSpec())(traced)

    return on_each_device


def pure_callback(*args: Any, vectorized: bool = False, **kwargs: Any) -> Any:
    """`jax.pure_callback`, which under vmap loops over the rows unless it is `vectorized`."""
    kwargs.setdefault("vmap_method", "legacy_vectorized" if vectorized else "sequential")
    return jax.pure_callback(*args, **kwargs)


def shard_map(
    f: Callable,
    mesh: Any,
    in_specs: Any,
    out_specs: Any,
    check_rep: bool = True,
    auto: frozenset = frozenset(),
) -> Callable:
    """`compat.shard_map`, or `shard_map_with_auto` if `--as` is 0.6.0 or later."""
    is_old = settings.old_version is None or settings.is_before(SHARD_MAP_TYPES_FROM)
    make = old_shard_map if is_old else shard_map_with_auto
    return make(f, mesh, in_specs, out_specs, check_rep, auto)


def shard_map_with_auto(
    f: Callable,
    mesh: Any,
    in_specs: Any,
    out_specs: Any,
    check_rep: bool = True,
    auto: frozenset = frozenset(),
) -> Callable:
    """Today's `shard_map`, with `auto` naming the mesh axes that are left to the compiler."""
    return todays_shard_map(f, mesh, in_specs, out_specs, check_rep, frozenset(auto))


def initialize_cache(path: str | os.PathLike, max_cache_size_bytes: int | None = None) -> None:
    """Keep compiled programs in this folder."""
    compilation_cache.set_cache_dir(os.fspath(path))
    if max_cache_size_bytes is not None:
        jax.config.update("jax_compilation_cache_max_size", max_cache_size_bytes)
    # JAX decides at its first compilation whether there is a cache.
    compilation_cache.reset_cache()


def is_initialized() -> bool:
    """Whether there is a folder for compiled programs."""
    return bool(jax.config.values["jax_compilation_cache_dir"])


def enable_x64(new_val: bool = True) -> Any:
    """A context in which 64-bit types are allowed, or with False are not."""
    return x64_context(new_val)


def disable_x64() -> Any:
    """A context in which 64-bit types are narrowed to 32 bits."""
    return x64_context(False)


@contextlib.contextmanager
def spmd_mode(new_val: str) -> Iterator[None]:
    """JAX now always allows what 'allow_all' did: operations on arrays that span processes."""
    yield
