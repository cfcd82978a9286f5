"""Mends for old Flax and transformers, and for code that expects an old Ray or TensorFlow."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from packaging.version import Version

from ... import _usage
from ..._settings import settings
from ..patches import Patches

_KEYS_WITH_THEIR_CLASS_FROM = Version("0.4.24")
#: They decided only how fast a `tf.data` pipeline ran.
_TUNING_OPTIONS = """
    autotune autotune_buffers autotune_cpu_budget autotune_ram_budget
    filter_with_random_uniform_fusion hoist_random_uniform reorder_data_discarding_ops
"""


def mend_jax(jax: ModuleType, patches: Patches) -> None:
    from ..._seam import Client, skipped_if_missing

    # Flax compares levels to catch a module that is used across a transform. JAX has no levels
    # any more, and Flax's own later releases drop that check.
    patches.set(jax.core.Trace, "level", _ForFlax(lambda trace: 0))
    patches.set(jax.core.Trace, "main", _ForFlax(lambda trace: trace))
    with skipped_if_missing():
        patches.set(Client, "get_default_device_assignment", _default_device_assignment)
    patches.set(jax.tree_util, "register_pytree_node", _taking_late_keys(jax.tree_util))


class _ForFlax:
    """An attribute of traces that is true enough for Flax's one use of it, and for no other."""

    def __init__(self, get: Callable[[Any], Any]) -> None:
        self._get = get

    def __get__(self, trace: Any, owner: type) -> Any:
        if not str(sys._getframe(1).f_globals.get("__name__")).startswith("flax."):
            raise AttributeError("traces have had no level and no main since JAX 0.4.36")
        return self._get(trace)


def _default_device_assignment(client: Any, replicas: int, partitions: int | None = None) -> list:
    """In the order in which pmap takes the devices."""
    _usage.record("jax.lib.xla_client.Client.get_default_device_assignment")
    devices, width = client.devices(), partitions or 1
    if replicas * width > len(devices):
        raise ValueError(f"{replicas * width} devices were asked for, but there are {len(devices)}")
    if partitions is None:
        return devices[:replicas]
    return [devices[row * width : (row + 1) * width] for row in range(replicas)]


def _taking_late_keys(tree_util: ModuleType) -> Callable:
    from ..._seam import with_late_keys

    register = tree_util.register_pytree_node

    @functools.wraps(register)
    def register_pytree_node(*args: Any, **kwargs: Any) -> None:
        if len(args) == 3 and not kwargs and settings.is_before(_KEYS_WITH_THEIR_CLASS_FROM):
            args = (*args, with_late_keys(*args[:2]))
        register(*args, **kwargs)

    return register_pytree_node


def take_both_layouts(layout: ModuleType, patches: Patches) -> None:
    """Until JAX 0.7, `Layout` was today's `Format`. Old and new Orbax both use the name."""
    if "DeviceLocalLayout" in vars(layout):
        return
    today = layout.Layout

    class Either(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            if "major_to_minor" in kwargs or (args and isinstance(args[0], tuple | list)):
                return today(*args, **kwargs)
            if "device_local_layout" in kwargs:
                args = (kwargs.pop("device_local_layout"), *args)
            return layout.Format(*args, **kwargs)

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, today)

        def __getattr__(cls, name: str) -> Any:
            return getattr(today, name)

    patches.set(layout, "Layout", Either("Layout", (), {"__module__": layout.__name__}))


def factor_half_precision(linalg: ModuleType, patches: Patches) -> None:
    """TPUs factored bfloat16, and orthogonal initialisers relied on it. Now no device does."""
    qr = linalg.qr

    @functools.wraps(qr, updated=())
    def qr_in_float32(a: Any, *args: Any, **kwargs: Any) -> Any:
        if str(getattr(a, "dtype", "")) not in ("bfloat16", "float16"):
            return qr(a, *args, **kwargs)
        factors = qr(a.astype("float32"), *args, **kwargs)
        return sys.modules["jax"].tree.map(lambda factor: factor.astype(a.dtype), factors)

    qr_in_float32.__module__, qr_in_float32.__qualname__ = linalg.__name__, "qr"  # for pickle
    patches.set(linalg, "qr", qr_in_float32)


def lift_check_of_tokenizers(versions: ModuleType, patches: Patches) -> None:
    """The releases of tokenizers that old transformers asks for have no wheels for this Python."""
    require = versions.require_version

    @functools.wraps(require)
    def require_version(requirement: str, *args: Any, **kwargs: Any) -> None:
        if requirement.startswith("tokenizers"):
            bounds = requirement.split(",")
            requirement = ",".join(bound for bound in bounds if not bound.startswith("<"))
            requirement = requirement.replace("==", ">=")
        require(requirement, *args, **kwargs)

    patches.set(versions, "require_version", require_version)


def accept_old_tuning_options(options: ModuleType, patches: Patches) -> None:
    for name in _TUNING_OPTIONS.split():
        if not hasattr(options.OptimizationOptions, name):
            patches.set(options.OptimizationOptions, name, None)


def keep_address_of_ray(ray: ModuleType, patches: Patches) -> None:
    """Other nodes joined at the head's `redis_address`, which is None since Ray dropped Redis."""
    if not (init := vars(ray).get("init")):
        return

    @functools.wraps(init)
    def init_with_address(*args: Any, **options: Any) -> Any:
        context = init(*args, **options)
        if addresses := getattr(context, "address_info", None):
            addresses["redis_address"] = addresses.get("redis_address") or addresses["gcs_address"]
        return context

    patches.set(ray, "init", init_with_address)
