"""The one module that knows which JAX is installed, and the only one that imports `jax._src`."""

# ruff: noqa: E402

import contextlib
import importlib
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

import jax
import numpy as np
from packaging.version import Version

JAX = Version(jax.__version__).release
if JAX < (0, 4, 38):
    raise ImportError(
        f"jax-compat needs JAX 0.4.38 or newer, but JAX {jax.__version__} is installed. "
        "Run: pip install --upgrade jax jaxlib"
    )

from jax.extend import source_info_util
from jax.extend.core import JaxprEqn, Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding


def _private(module: str) -> Any:
    """Typed as Any: what these modules hold depends on the release."""
    return importlib.import_module(f"jax._src.{module}")


_api, _config, _core, _mesh = map(_private, ("api", "config", "core", "mesh"))

_mesh_options = _config if hasattr(_config, "device_context") else _mesh
_abstract_mesh_option = _mesh_options.abstract_mesh_context_manager
_concrete_mesh_option = _mesh_options.device_context

# `install` may put ours at the public paths of these.
native_constraint = _private("pjit").with_sharding_constraint
native_grad, native_value_and_grad, native_vjp = _api.grad, _api.value_and_grad, _api.vjp

ArrayImpl = _private("array").ArrayImpl
ShapedArray = _core.ShapedArray
Tracer = _core.Tracer
abstractify = (_core if JAX >= (0, 5) else _private("api_util")).shaped_abstractify
axis_aware_batchers = _private("interpreters.batching").fancy_primitive_batchers


#: These spread a large batch of LAPACK calls over a thread pool, and wait for it from within.
#: When each of its threads is running a device, they wait for ever.
LAPACK_BATCHES_CAN_DEADLOCK = (0, 10) <= JAX < (0, 11, 2)
#: Once these have refused a deleted array, a later call on the same devices may never return.
DELETED_INPUTS_CAN_DEADLOCK = (0, 6) <= JAX < (0, 11, 2)
#: Before, the CPU runtime launched each kernel of each iteration by itself.
COMPILES_SMALL_LOOPS_WHOLE = JAX >= (0, 5, 3)


# Tracing


def _fast_top_level_check() -> Callable[[], bool]:
    """Every call asks, and JAX's own answer has come to take five Python calls."""
    if not hasattr(_core, "trace_state_strong_ref"):
        return _core.trace_state_clean
    trace, axes = _core.trace_state_strong_ref, _core.axis_env_state
    eager, no_axes = _core.eval_trace, _core.top_axis_env
    return lambda: (now := trace.value) is None or (now is eager and axes.value is no_axes)


at_top_level = _fast_top_level_check()


class TraceContext:
    """Stands for all that a trace depends on besides its arguments: x64, precision, and so on."""


@_private("util").cache(trace_context_in_key=True)
def trace_context() -> TraceContext:
    """The same object until a JAX option changes or `jax.clear_caches` is called."""
    return TraceContext()


def shard_map(function: Callable[..., Any], mesh: Mesh, in_specs: Any, out_specs: Any) -> Any:
    """`shard_map` without its checking, which would change the old gradient rules."""
    specs = {"mesh": mesh, "in_specs": in_specs, "out_specs": out_specs}
    if JAX >= (0, 7):
        return jax.shard_map(function, **specs, check_vma=False)
    older = importlib.import_module("jax.experimental.shard_map")
    return older.shard_map(function, **specs, check_rep=False)


def bind(eqn: JaxprEqn, operands: Sequence[Any], **changes: Any) -> list[Any]:
    """Apply an equation to new operands, keeping its source line and the options it was under."""
    params: Any = eqn.primitive.get_bind_params({**eqn.params, **changes})
    functions, params = params if isinstance(params, tuple) else ((), params)
    name_stack = source_info_util.current_name_stack() + eqn.source_info.name_stack
    # The equation also remembers its mesh, but we move it into a shard_map.
    mesh = _mesh.get_abstract_mesh()
    with (
        source_info_util.user_context(eqn.source_info.traceback, name_stack=name_stack),
        eqn.ctx.manager,
        _locally(_abstract_mesh_option, mesh),
    ):
        results = eqn.primitive.bind(*functions, *operands, **params)
    results = list(results) if eqn.primitive.multiple_results else [results]
    return [_typed_for(mesh, x) for x in results] if (0, 5) <= JAX < (0, 7) else results


def _typed_for(mesh: Any, x: Any) -> Any:
    """In these releases a call that was traced with no mesh gives results typed with none."""
    if mesh.empty or not isinstance(x, Tracer) or not hasattr(x.aval, "sharding"):
        return x
    return x if is_typed_by_mesh(x.aval) else _retype_p.bind(x, mesh=mesh)


_retype_p = Primitive("compat_retype")
_retype_p.def_impl(lambda x, mesh: x)
_retype_p.def_abstract_eval(lambda x, mesh: x.update(sharding=NamedSharding(mesh, PartitionSpec())))
ad.deflinear2(_retype_p, lambda cotangent, x, mesh: [cotangent])
batching.defvectorized(_retype_p)
mlir.register_lowering(_retype_p, lambda context, x, mesh: [x])


def is_typed_by_mesh(aval: Any) -> bool:
    """From 0.5 on, a sharded array's type names its mesh, and so do those computed from it."""
    return JAX >= (0, 5) and isinstance(aval, ShapedArray) and not aval.sharding.mesh.empty


def compile_as_if_called(lowered: Any) -> Any:
    """Compile under the options that a call of `jit` sets, so that such a call finds it done."""
    if JAX >= (0, 5):
        return lowered.compile()
    with _locally(_abstract_mesh_option, None):
        return lowered.compile()


def scan_arity(eqn: JaxprEqn) -> tuple[int, int]:
    """How many of a scan's operands are constants, and how many are its carry."""
    if "ft_in" not in eqn.params:
        return eqn.params["num_consts"], eqn.params["num_carry"]
    consts, carry, _ = eqn.params["ft_in"].unpack()
    return len(consts), len(carry)


def primitive_name(eqn: JaxprEqn) -> str:
    """The primitive's name in the newest release."""
    return _RENAMED.get(eqn.primitive.name, eqn.primitive.name)


_RENAMED = {
    "pjit": "jit",
    "checkpoint": "remat2",
    "custom_vjp_call_jaxpr": "custom_vjp_call",
    "debug_print": "debug_callback",
}


def has_side_effect(eqn: JaxprEqn) -> bool:
    return any(not isinstance(effect, _core.NamedAxisEffect) for effect in eqn.effects)


def uses_axes(names: Sequence[Any]) -> set[Any]:
    """The effects by which a primitive declares the named axes it speaks of."""
    return {_core.NamedAxisEffect(name) for name in names}


def unwrap_constant(constant: Any) -> Any:
    """The user's own array, where tracing has boxed a NumPy constant."""
    boxed = type(constant).__name__ in ("LiteralArray", "TypedNdArray")
    return getattr(constant, "val", constant) if boxed else constant


def on_device(device: Any) -> Any:
    """The sharding of an array that is whole on one device."""
    make = getattr(jax.sharding, "make_single_device_sharding", None)
    return (make or jax.sharding.SingleDeviceSharding)(device)


def is_committed(array: Any) -> bool:
    return bool(array._committed)


def devices_in_order(sharding: Any) -> tuple[Any, ...]:
    return tuple(sharding._device_assignment)


# JAX's own two ways to choose a mesh


def entered_mesh() -> Mesh | None:
    """The mesh of the innermost `with mesh:`."""
    if not hasattr(_mesh, "thread_resources"):
        return None
    mesh = _mesh.thread_resources.env.physical_mesh
    return None if mesh.empty else mesh


def replace_entered_mesh(mesh: Mesh) -> None:
    """Act as if inside `with mesh:`, so that JAX's own functions and caches see our mesh."""
    if not hasattr(_mesh, "thread_resources"):
        return
    state = _mesh.thread_resources
    state.env = state.stack[-1] = state.env._replace(physical_mesh=mesh)
    meshes = tuple(env.physical_mesh for env in state.stack if not env.physical_mesh.empty)
    _config.mesh_context_manager.set_local(meshes)


def ambient_mesh() -> Mesh | None:
    """The mesh of `jax.set_mesh`."""
    mesh = _concrete_mesh_option.value
    return mesh if isinstance(mesh, Mesh) and not mesh.empty else None


@contextlib.contextmanager
def no_ambient_mesh() -> Iterator[None]:
    """Hide `jax.set_mesh` and any enclosing shard_map from the types of traced values."""
    nothing = _mesh.get_abstract_mesh() if JAX < (0, 5) else _mesh.empty_abstract_mesh
    with _locally(_abstract_mesh_option, nothing):
        if ambient_mesh() is None:
            yield
        else:
            with _locally(_concrete_mesh_option, getattr(_mesh, "empty_concrete_mesh", None)):
                yield


def has_explicit_axes(mesh: Any) -> bool:
    return JAX >= (0, 5) and any(kind.name == "Explicit" for kind in mesh.axis_types)


def call_with_auto_axes(function: Callable[..., Any], args: Any, mesh: Mesh, out_specs: Any) -> Any:
    """Call old code, which knows nothing of sharded types, from a trace on an explicit mesh."""
    auto_axes = _private("pjit").auto_axes
    keyword = "out_sharding" if JAX >= (0, 6) else "out_shardings"
    with _locally(_abstract_mesh_option, mesh.abstract_mesh):
        return auto_axes(function, **{keyword: out_specs})(*args)


@contextlib.contextmanager
def _locally(option: Any, value: Any) -> Iterator[None]:
    if option.value is value:
        yield
        return
    before = option.swap_local(value)
    try:
        yield
    finally:
        option.set_local(before)


# The protocol that a sharding class of our own must speak


class DerivedSharding(Sharding):
    """A sharding that answers JAX through an equivalent NamedSharding, chosen per array rank."""

    def __init__(self, replicated: NamedSharding) -> None:
        """`replicated` fixes the devices, their order and the memory kind."""
        super().__init__()
        self._replicated = replicated

    def __init_subclass__(cls) -> None:
        # Without this, jit gives results a bare GSPMDSharding. The arguments between the
        # compiler's sharding and the input's differ from release to release.
        def like_input(result: Any, *others: Any) -> Sharding:
            source = next(other for other in others if isinstance(other, cls))
            return source._with_tiles(_tiles(result._hlo_sharding, source.num_devices))

        _private("interpreters.pxla")._orig_out_sharding_handlers[cls] = like_input

    @property
    def ndim(self) -> int:
        raise NotImplementedError

    def _as_named(self, ndim: int) -> NamedSharding:
        raise NotImplementedError

    def _with_tiles(self, tiles: np.ndarray) -> Sharding:
        """The same devices, by position in `tiles`, whose last dimension lists the replicas."""
        raise NotImplementedError

    @property
    def _internal_device_list(self) -> Any:
        return self._replicated._internal_device_list

    @property
    def _device_assignment(self) -> Sequence[Any]:
        return self._replicated._device_assignment

    def _to_xla_hlo_sharding(self, num_dimensions: int) -> Any:
        # vmap asks with the batch dimension counted, and then inserts that dimension itself.
        ndim = min(num_dimensions, self.ndim)
        return self._as_named(ndim)._to_xla_hlo_sharding(ndim)

    def _to_sdy_sharding(self, num_dimensions: int, *args: Any, **kwargs: Any) -> Any:
        return self._as_named(num_dimensions)._to_sdy_sharding(num_dimensions, *args, **kwargs)


def reordered_sharding(
    mesh: Mesh, spec: PartitionSpec, order: Sequence[int], memory_kind: str | None
) -> NamedSharding:
    """Shard as if the mesh's devices stood in `order`, yet stay usable beside `mesh` in one jit."""
    return NamedSharding(mesh, spec, memory_kind=memory_kind, _logical_device_ids=tuple(order))


def _tiles(hlo_sharding: Any, count: int) -> np.ndarray:
    if hlo_sharding.is_replicated():
        return np.arange(count).reshape(1, count)
    tiles = np.reshape(
        hlo_sharding.tile_assignment_devices(), hlo_sharding.tile_assignment_dimensions()
    )
    return tiles if hlo_sharding.replicate_on_last_tile_dim() else tiles[..., None]


# Reviving old names

x64_context = _config.enable_x64
#: Their PartitionSpec's `count` and `index` raise on None.
SPECS_CANNOT_SEARCH_FOR_NONE = (0, 6) <= JAX < (0, 10, 2)

#: Where the things that JAX made private have gone, if not to the same path under `jax._src`.
_PRIVATE_PATHS = {
    "jax.extend.ffi": ["jax.ffi"],
    "jax.lib.xla_client": ["jax._src.lib.xla_client"],
    "jax.interpreters.xla.xc": ["jax._src.lib.xla_client"],
    "jax.interpreters.xla.xe": ["jax._src.lib.xla_client._xla"],
    "jax.interpreters.xla.pytype_aval_mappings": ["jax._src.core.pytype_aval_mappings"],
    "jax.lax.standard_primitive": ["jax._src.lax.utils.standard_primitive"],
    "jax.lib.xla_bridge.get_compile_options": ["jax._src.compiler.get_compile_options"],
    "jax.lib.xla_client._xla": ["jax._src.lib.xla_client._xla"],
    "jax.lib.xla_extension": ["jax._src.lib.xla_client._xla"],
    "jax.sharding.GSPMDSharding": ["jax._src.sharding_impls.GSPMDSharding"],
    "jax.sharding.OpShardingSharding": ["jax._src.sharding_impls.GSPMDSharding"],
    "jax._src.sharding.OpShardingSharding": ["jax._src.sharding_impls.GSPMDSharding"],
}


def private_object(old_path: str) -> Any:
    """What was once public at this path. Raises LookupError if JAX has dropped it altogether."""
    if old_path.startswith("jax.test_util."):
        importlib.import_module("absl")  # JAX's test helpers need it, but JAX does not install it
    for path in _PRIVATE_PATHS.get(old_path, [old_path.replace("jax.", "jax._src.", 1)]):
        try:
            return pkgutil.resolve_name(path)
        except (ImportError, AttributeError):
            continue
    raise LookupError(old_path)


def deprecated_names(module: ModuleType) -> dict[str, Any]:
    """What a module of JAX still serves, but only with a warning."""
    entries = vars(module).get("_deprecations")
    if not isinstance(entries, dict):
        return {}
    return {name: value for name, (_, value) in entries.items() if value is not None}


def remove_config_option(name: str) -> None:
    del jax.config._value_holders[name], jax.config.meta[name]


def axis_names_in_scope() -> list[Any]:
    return list(_core.unsafe_get_axis_names())


def partly_manual_shard_map(
    f: Any, mesh: Any, in_specs: Any, out_specs: Any, check: bool, auto: frozenset
) -> Any:
    if not hasattr(jax, "shard_map"):
        return pkgutil.resolve_name("jax.experimental.shard_map:shard_map")(
            f, mesh, in_specs, out_specs, check, auto
        )
    manual = frozenset(mesh.axis_names) - auto
    return jax.shard_map(
        f, mesh=mesh, in_specs=in_specs, out_specs=out_specs, axis_names=manual, check_vma=check
    )


def is_placement_error(error: ValueError) -> bool:
    """Whether a compiled function refused an input for the devices that it is on."""
    return any(
        words in str(error) for words in ("incompatible devices", "does not match the sharding")
    )
