"""Trees, callbacks, backends and the other things that programs use beside numerics."""

from .removal import Removal, each

# fmt: off
_CALLBACK = "jax.experimental.host_callback"
_CACHE = "jax.experimental.compilation_cache.compilation_cache"

ENTRIES = [
    Removal("jax.tree_map", removed="0.6.0", stand_in="compat.legacy.tree_map", replaces=True,
        advice="use jax.tree.map, which refuses a value where the first tree has None"),
    *each("{}.tree_multimap", "jax jax.tree_util",
        removed="0.3.16", stand_in="compat.legacy.tree_map"),
    *each("jax.{}",
        "tree_flatten tree_leaves tree_structure tree_transpose tree_unflatten treedef_is_leaf",
        removed="0.6.0", native="jax.tree_util.{}"),
    Removal("jax.tree_util.build_tree", removed="0.7.0", stand_in="compat.legacy.build_tree"),
    *each("{}.partial", "jax jax.lax", removed="0.2.21", native="functools.partial"),
    Removal("jax.api", "module", removed="0.2.21", native="jax"),
    Removal("jax.experimental.export", "module", "0.4.16", "0.4.36", restored=False,
        advice="use jax.export"),
    Removal("jax.experimental.array_api", "module", "0.4.21", "0.5.0", native="jax.numpy"),
    Removal("jax.extend.ffi", "module", "0.4.29", "0.7.0", internal=True, advice="use jax.ffi"),

    Removal(_CALLBACK, "module", removed="0.4.35", stand_in="compat.legacy.host_callback"),
    *each(_CALLBACK + ".{}", "call id_tap id_print barrier_wait stop_outfeed_receiver",
        removed="0.4.35", stand_in="compat.legacy.host_callback.{}", replaces=True),
    Removal(f"{_CALLBACK}.CallbackException", removed="0.4.35",
        stand_in="compat.legacy.host_callback.CallbackException"),
    *each(_CACHE + ".{}", "initialize_cache is_initialized",
        added="0.2.18", removed="0.8.0", stand_in="compat.legacy.{}"),

    *each("jax.experimental.{}", "optimizers stax",
        kind="module", removed="0.3.16", native="jax.example_libraries.{}"),
    *each("jax.experimental.{}", "enable_x64 disable_x64",
        added="0.2.9", removed="0.9.0", stand_in="compat.legacy.{}"),
    Removal("jax.experimental.x64_context", "module", "0.2.9", "0.10.0"),
    *each("jax.experimental.x64_context.{}", "enable_x64 disable_x64",
        added="0.2.9", removed="0.10.0", stand_in="compat.legacy.{}"),
    Removal("jax.ad_checkpoint", "module"),
    *each("jax.ad_checkpoint.{}", "checkpoint remat",
        added="0.2.23", removed="0.10.0", native="jax.checkpoint"),
    *(
        Removal(f"jax.profiler.{name}", removed="0.3.15", native=f"jax.profiler.{native}")
        for name, native in [
            ("TraceContext", "TraceAnnotation"),
            ("StepTraceContext", "StepTraceAnnotation"),
            ("trace_function", "annotate_function"),
        ]
    ),
    Removal("jax.clear_backends", added="0.3.15", removed="0.4.36",
        native="jax.extend.backend.clear_backends"),
    Removal("jax.xla_computation", removed="0.4.34", stand_in="compat.legacy.xla_computation",
        advice="use jax.jit(fun).lower(*args).compiler_ir('hlo')"),
    Removal("jax.dlpack.to_dlpack", removed="0.7.0", restored=False,
        advice="pass the array itself to the other library's from_dlpack"),

    Removal("jax.lib.xla_bridge", "module", removed="0.8.0", stand_in="compat.legacy.xla_bridge"),
    Removal("jax._src.lib.xla_bridge", "module", "0.2.21", "0.4.5",
        stand_in="compat.legacy.xla_bridge"),
    Removal("jax.lib.xla_bridge.get_backend", removed="0.8.0",
        native="jax.extend.backend.get_backend"),
    *(
        entry
        for names, removed in [
            ("devices local_devices host_id host_count", "0.2.21"),
            ("device_count local_device_count process_index", "0.4.3"),
            ("default_backend", "0.4.38"),
        ]
        for entry in each("jax.lib.xla_bridge.{}", names, removed=removed,
                        stand_in="compat.legacy.xla_bridge.{}")
    ),
    Removal("jax.lib.xla_client", "module", removed="0.8.0", internal=True),
    Removal("jax.lib.xla_client.Device", removed="0.5.0", native="jax.Device"),
    Removal("jax.lib.xla_client.XlaRuntimeError", removed="0.5.0",
        native="jax.errors.JaxRuntimeError"),
    Removal("jax.lib.xla_client._xla", removed="0.4.38", same_as="jax.lib.xla_extension"),
    Removal("jax.lib.xla_extension", "module", "0.2.9", "0.8.0", internal=True),
    Removal("jax.lib.xla_extension.XlaRuntimeError", removed="0.8.0",
        native="jax.errors.JaxRuntimeError"),
    Removal("jax.lib.xla_extension.DeviceArray", removed="0.4.14",
        stand_in="compat.legacy.DeviceArray"),

    *(
        Removal(f"jax.experimental.{name}", "module", added, removed, restored=False, advice=advice)
        for name, added, removed, advice in [
            ("loops", None, "0.3.16", "use jax.lax.fori_loop, scan and while_loop"),
            ("optix", None, "0.2.7", "use optax, which it became"),
            ("callback", None, "0.4.2", "walk the result of jax.make_jaxpr"),
            ("doubledouble", None, "0.2.13", "use float64, under jax_enable_x64"),
            ("djax", "0.2.10", "0.3.6", "pad to a fixed shape"),
            ("attrs", "0.4.24", "0.7.0", "pass the state in and out of the function"),
        ]
    ),
    *each("jax.{}", "mask shapecheck", removed="0.3.16", restored=False,
        advice="pad to a fixed shape and mask with jax.numpy.where"),
    *each("jax.{}", "invertible custom_ivjp", removed="0.3.6", restored=False,
        advice="use jax.checkpoint or jax.custom_vjp"),
    *each("jax.{}", "custom_transforms defjvp defjvp_all defvjp defvjp_all",
        removed="0.2.12", restored=False, advice="use jax.custom_jvp or jax.custom_vjp"),
]
