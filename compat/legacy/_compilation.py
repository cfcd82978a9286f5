"""Old ways to compile, and to set up how JAX compiles."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

import jax
from jax.experimental.compilation_cache import compilation_cache

from .._seam import partly_manual_shard_map, x64_context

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


def xla_computation(
    fun: Callable,
    static_argnums: Any = (),
    *,
    backend: str | None = None,
    return_shape: bool = False,
    donate_argnums: Any = (),
) -> Callable:
    """A function from example arguments to the XLA computation of `fun`."""
    jitted = jax.jit(
        fun, static_argnums=static_argnums, donate_argnums=donate_argnums, keep_unused=True
    )

    def computation(*args: Any, **kwargs: Any) -> Any:
        with jax.default_device(jax.local_devices(backend=backend)[0]):
            hlo = jitted.lower(*args, **kwargs).compiler_ir("hlo")
        return (hlo, jitted.eval_shape(*args, **kwargs)) if return_shape else hlo

    return computation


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
    """`shard_map`, with `auto` naming the mesh axes that are left to the compiler."""
    return partly_manual_shard_map(f, mesh, in_specs, out_specs, check_rep, frozenset(auto))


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
