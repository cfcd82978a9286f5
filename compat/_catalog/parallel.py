"""Maps, meshes, named axes and the array types that went with them."""

from .removal import Removal, each, keywords

# fmt: off
_MAPS = "jax.experimental.maps"
_PJIT = "jax.experimental.pjit"
_PXLA = "jax.interpreters.pxla"
_GDA = "jax.experimental.global_device_array"
_SPEC = "jax.sharding.PartitionSpec"
_HOSTS = "jax.experimental.multihost_utils"
_SPECS = "compat.legacy.sharding_specs"
_SHARD_MAP = "jax.experimental.shard_map"
_REPLICATION = "compat.legacy.replication"
_PMAP_TYPES = "compat.legacy.pmap_types"

ENTRIES = [
    Removal("jax.soft_pmap", removed="0.3.18", stand_in="compat.soft_pmap"),
    Removal(_MAPS, "module", "0.2.7", "0.4.31", stand_in="compat.maps"),
    Removal("jax._src.maps", "module", "0.4.4", "0.4.31", stand_in="compat.maps"),
    *each(_MAPS + ".{}", "xmap ResourceEnv thread_resources",
        added="0.2.7", removed="0.4.31", stand_in="compat.{}"),
    Removal(f"{_MAPS}.soft_pmap", added="0.2.10", removed="0.3.18", stand_in="compat.soft_pmap"),
    Removal(f"{_MAPS}.mesh", added="0.2.7", removed="0.3.8", stand_in="compat.mesh"),
    Removal(f"{_MAPS}.EMPTY_ENV", added="0.2.14", removed="0.4.31", stand_in="compat.EMPTY_ENV"),
    *each(_MAPS + ".{}", "SerialLoop serial_loop",
        added="0.2.15", removed="0.4.31", stand_in="compat.{}"),
    *(
        Removal(f"{_MAPS}.{name}", added=added, removed=removed, stand_in=f"compat.maps.{name}")
        for name, added, removed in [
            ("loop", "0.2.14", "0.2.15"),
            ("AxisName", "0.2.7", "0.4.31"),
            ("ResourceAxisName", "0.2.7", "0.4.4"),
            ("ResourceSet", "0.2.15", "0.4.31"),
            ("FrozenDict", "0.2.7", "0.4.7"),
            ("JAXTypeError", "0.2.13", "0.4.4"),
            ("EXPERIMENTAL_SPMD_LOWERING", "0.2.7", "0.2.18"),
        ]
    ),
    Removal(f"{_MAPS}._PositionalSemantics", added="0.2.22", removed="0.4.7",
        stand_in=f"{_SPECS}.PositionalSemantics"),
    Removal(f"{_MAPS}._positional_semantics", added="0.2.22", removed="0.4.7", restored=False,
        advice="set the option jax_array, which chooses between host-local and global shapes"),
    *each("{}.Mesh", f"{_MAPS} {_PXLA}", added="0.2.7", removed="0.4.11", stand_in="compat.Mesh"),
    *each(_PXLA + ".{}", "ResourceEnv EMPTY_ENV",
        added="0.3.1", removed="0.4.7", stand_in="compat.{}"),
    Removal(f"{_PXLA}.thread_resources", added="0.3.1", stand_in="compat.thread_resources",
        replaces=True),

    # Importing `maps` used to import these, so old code reaches them as attributes.
    *each("{}", f"{_PJIT} {_HOSTS}", kind="module"),
    Removal(_SHARD_MAP, "module"),  # which the first compilation imported
    Removal(f"{_PJIT}.pjit", added="0.2.10", stand_in="compat.pjit", replaces=True),
    *keywords(_PJIT, "pjit", "in_axis_resources",
        added="0.2.10", removed="0.4.14", stand_in="compat.pjit"),
    *keywords(_PJIT, "pjit", "out_axis_resources",
        added="0.2.10", removed="0.4.14", stand_in="compat.pjit"),
    Removal(f"{_PJIT}.with_sharding_constraint", added="0.2.10", removed="0.4.24",
        stand_in="compat.with_sharding_constraint"),
    Removal(f"{_PJIT}.FROM_GDA", added="0.2.26", removed="0.4.11", stand_in="compat.FROM_GDA"),
    Removal(f"{_PJIT}.AUTO", added="0.3.5", removed="0.10.1", stand_in="compat.AUTO",
        replaces=True),
    Removal(f"{_PJIT}.maps", added="0.2.10", removed="0.4.2", stand_in="compat.maps"),
    Removal(f"{_PJIT}.pxla", added="0.2.10", removed="0.4.2", native=_PXLA),
    *each(_PJIT + ".{}", "host_local_array_to_global_array global_array_to_host_local_array",
        added="0.3.22", removed="0.3.24", native=_HOSTS + ".{}"),
    *each(_PJIT + ".{}", "ParsedPartitionSpec get_array_mapping",
        added="0.2.13", removed="0.4.15", stand_in=_SPECS + ".{}"),
    *each(_PJIT + ".{}", "global_to_local local_to_global",
        added="0.2.13", removed="0.4.2", stand_in=_SPECS + ".{}"),
    Removal(f"{_PJIT}.to_op_sharding_sharding", added="0.3.16", removed="0.4.2",
        stand_in=f"{_SPECS}.to_op_sharding_sharding"),
    Removal(f"{_PJIT}._prepare_axis_resources", added="0.2.13", removed="0.4.15", restored=False,
        advice="flatten the tree of specs with jax.tree.flatten"),

    Removal("jax.experimental.PartitionSpec", added="0.2.8", removed="0.4.11", native=_SPEC),
    Removal(f"{_PJIT}.PartitionSpec", added="0.2.13", removed="0.4.11", native=_SPEC),
    Removal(f"{_PXLA}.PartitionSpec", added="0.3.5", removed="0.4.11", native=_SPEC),
    Removal(f"{_SPEC}.__eq__", "attribute", removed="0.10.0", advice="compare tuple(spec)"),

    Removal(f"{_SHARD_MAP}.pbroadcast", added="0.4.16", removed="0.6.0",
        stand_in=f"{_REPLICATION}.pbroadcast"),
    *(
        Removal(f"{_SHARD_MAP}.{name}", added=added, removed=removed,
             stand_in=f"{_REPLICATION}.{ours}")
        for name, added, removed, ours in [
            ("register_rule", "0.4.3", "0.4.16", "register_check"),
            ("register_standard", "0.4.3", "0.4.16", "register_standard_check"),
            ("register_check", "0.4.16", "0.6.1", "register_check"),
            ("register_standard_check", "0.4.16", "0.6.1", "register_standard_check"),
            ("register_standard_rewrite", "0.4.16", "0.6.1", "register_standard_rewrite"),
            ("register_norewrite", "0.4.16", "0.6.1", "register_standard_rewrite"),
        ]
    ),
    *each(_SHARD_MAP + ".{}", "P PartitionSpec", added="0.4.3", removed="0.6.1", native=_SPEC),
    Removal(f"{_SHARD_MAP}.AxisName", added="0.4.3", removed="0.6.1",
        stand_in="compat.maps.AxisName"),
    Removal(f"{_SHARD_MAP}.register_rewrite", added="0.4.16", removed="0.6.1", restored=False,
        advice="delete the rule: compat.shard_map needs only that of register_check"),
    Removal(f"{_SHARD_MAP}.get_replication", added="0.4.34", removed="0.6.1", restored=False,
        advice="in jax.shard_map, jax.typeof(x) shows the axes that a value varies over"),

    Removal("jax.lax.pdot", added="0.2.7", removed="0.4.31", stand_in="compat.pdot"),
    Removal("jax.lax.xeinsum", added="0.2.9", removed="0.4.31", stand_in="compat.xeinsum"),
    *each("jax._src.lax.parallel.{}", "pdot xeinsum",
        added="0.2.9", removed="0.4.31", stand_in="compat.{}"),
    *each("jax._src.lax.parallel.{}", "pargmax pargmin",
        added="0.2.10", stand_in="compat.{}", replaces=True),
    Removal("jax._src.lax.parallel.pgather", added="0.2.10", removed="0.9.1",
        stand_in="compat.pgather", replaces=True),
    Removal("jax.core.NamedShape", added="0.2.10", removed="0.4.31", stand_in="compat.NamedShape"),
    Removal("jax.core.as_named_shape", added="0.2.10", removed="0.4.31",
        stand_in="compat.legacy.as_named_shape"),
    *each("jax._src.core.{}", "NamedShape as_named_shape",
        added="0.4.2", removed="0.4.31", stand_in="compat.{}"),

    Removal(_GDA, "module", "0.2.26", "0.4.7", stand_in="compat.global_device_array"),
    Removal(f"{_GDA}.GlobalDeviceArray", added="0.2.26", removed="0.4.7",
        stand_in="compat.GlobalDeviceArray"),
    *each(_GDA + ".{}",
        "Device Index MeshAxes Shape Shard get_shard_indices "
        "get_shard_indices_replica_ids get_shard_shape",
        added="0.2.26", removed="0.4.7", stand_in="compat.global_device_array.{}"),
    Removal(f"{_GDA}._hashed_index", added="0.2.27", removed="0.4.7",
        stand_in="compat.global_device_array._hashed_index"),
    Removal(f"{_GDA}.PartitionSpec", added="0.2.26", removed="0.4.7", native=_SPEC),
    Removal("jax.experimental.gda_serialization", "module", "0.2.26", "0.4.11"),
    Removal("jax.experimental.gda_serialization.serialization", "module", "0.2.26", "0.4.11",
        stand_in="compat.legacy.gda_serialization",
        advice="use jax.experimental.array_serialization.serialization, which takes shardings"),
    Removal(f"{_PXLA}.ShardedDeviceArray", removed="0.4.14", stand_in="compat.ShardedDeviceArray"),
    Removal(f"{_PXLA}.ShardedDeviceArrayBase", added="0.2.19", removed="0.4.7",
        stand_in="compat.ShardedDeviceArray"),
    *(
        entry
        for names, added, removed in [
            ("make_sharded_device_array", "0.2.19", "0.4.14"),
            ("_shard_arg", "0.2.20", "0.4.3"),
            ("mesh_sharding_specs", "0.2.7", "0.4.24"),
        ]
        for entry in each(_PXLA + ".{}", names, added=added, removed=removed,
                        stand_in=_SPECS + ".{}", advice="use jax.sharding.NamedSharding")
    ),
    # While JAX has its own, they would never equal the parts of an array's `sharding_spec`.
    *(
        entry
        for names, added in [
            ("ShardingSpec spec_to_indices", None),
            ("Chunked Unstacked NoSharding ShardedAxis Replicated", "0.2.6"),
        ]
        for entry in each(_PXLA + ".{}", names, added=added, removed="0.10.0", replaces=True,
                        stand_in=_SPECS + ".{}", advice="use jax.sharding.NamedSharding")
    ),
    *each("jax.{}", "device_put_sharded device_put_replicated",
        added="0.2.7", removed="0.10.0", stand_in="compat.{}"),

    Removal("jax.sharding.PositionalSharding", added="0.3.24", removed="0.7.0",
        stand_in="compat.PositionalSharding", replaces=True),
    Removal("jax._src.sharding.PositionalSharding", added="0.3.24", removed="0.4.7",
        stand_in="compat.PositionalSharding"),
    # Not `replaces`: while that module has the class, its other code needs it.
    Removal("jax._src.sharding_impls.PositionalSharding", added="0.4.7", removed="0.7.0",
        stand_in="compat.PositionalSharding"),
    Removal("jax.sharding.MeshPspecSharding", added="0.3.19", removed="0.4.12",
        stand_in="compat.MeshPspecSharding"),
    *each("{}.MeshPspecSharding", f"jax._src.sharding {_PJIT}",
        added="0.3.15", removed="0.4.7", stand_in="compat.MeshPspecSharding"),
    Removal("jax._src.sharding.NamedSharding", added="0.3.24", removed="0.4.7",
        native="jax.sharding.NamedSharding"),
    Removal(f"{_PJIT}.NamedSharding", added="0.3.25", removed="0.4.11",
        native="jax.sharding.NamedSharding"),
    Removal("jax.sharding.XLACompatibleSharding", added="0.3.19", removed="0.4.34",
        native="jax.sharding.Sharding"),
    Removal("jax.sharding.GSPMDSharding", added="0.4.5", removed="0.7.0", internal=True,
        advice="use jax.sharding.NamedSharding"),
    *each("{}.OpShardingSharding", "jax.sharding jax._src.sharding",
        added="0.3.19", removed="0.4.12", internal=True, advice="use jax.sharding.NamedSharding"),
    *(
        Removal(f"{owner}.PmapSharding", added=added, removed=removed,
             stand_in=f"{_PMAP_TYPES}.PmapSharding",
             advice="use jax.sharding.NamedSharding, which is what pmap now returns")
        for owner, added, removed in [
            ("jax.sharding", "0.3.19", "0.10.0"),
            ("jax.experimental.sharding", "0.3.14", "0.3.19"),
            ("jax._src.sharding", "0.3.19", "0.4.7"),
            ("jax._src.sharding_impls", "0.4.7", "0.10.0"),
        ]
    ),
    *(
        Removal(f"{owner}.xla_pmap_p", added=added, removed="0.10.0",
             stand_in=f"{_PMAP_TYPES}.xla_pmap_p", advice="in a jaxpr, pmap is now a shard_map")
        for owner, added in [(_PXLA, None), ("jax.extend.core.primitives", "0.4.27")]
    ),
    Removal("jax.experimental.sharding", "module", "0.3.14", "0.3.19", native="jax.sharding"),
    Removal("jax.experimental.sharding.MeshPspecSharding", added="0.3.14", removed="0.3.19",
        stand_in="compat.MeshPspecSharding"),
    Removal("jax.experimental.array", "module", "0.3.14", "0.3.19"),
    *each("jax.experimental.array.{}", "Array Shard make_array_from_callback",
        added="0.3.14", removed="0.3.19", native="jax.{}"),

    Removal("jax.experimental.sharded_jit", added="0.2.8", removed="0.3.16",
        stand_in="compat.sharded_jit", advice="calling it raises an error: use pjit"),
    Removal("jax.experimental.with_sharding_constraint", added="0.2.8", removed="0.3.16",
        restored=False, advice="it belonged to sharded_jit: use pjit and its constraint"),
    Removal("jax.interpreters.sharded_jit", "module", removed="0.3.16"),
    Removal("jax.interpreters.sharded_jit.sharded_jit", removed="0.3.16",
        stand_in="compat.sharded_jit", advice="calling it raises an error: use pjit"),
    Removal("jax.interpreters.sharded_jit.PartitionSpec", removed="0.3.16", native=_SPEC),
    Removal("jax.spmd_mode", added="0.3.24", removed="0.6.1", stand_in="compat.legacy.spmd_mode"),
]
