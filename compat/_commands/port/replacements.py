"""What takes the place of each of jax-compat's names, and of each patch that has an exact edit.

A path that starts with a dot is in the module of helpers.
"""

_HELPERS = (
    "xmap pjit pmap soft_pmap shard_map with_sharding_constraint thread_resources ResourceEnv "
    "EMPTY_ENV SerialLoop serial_loop AUTO device_put_sharded device_put_replicated"
)
_OF_BACKENDS = "devices local_devices device_count local_device_count process_index default_backend"

NAMES = {
    **{f"compat.{name}": f".{name}" for name in _HELPERS.split()},
    **{f"compat.legacy.{name}": f".{name}" for name in ("tree_map", "index_update", "index_add")},
    **{f"compat.legacy.xla_bridge.{name}": f"jax.{name}" for name in _OF_BACKENDS.split()},
    "compat.legacy.xla_bridge.host_id": "jax.process_index",
    "compat.legacy.xla_bridge.host_count": "jax.process_count",
    "compat.legacy.shard_map_with_auto": ".shard_map",
    "compat.mesh": ".new_mesh",
    "compat.FROM_GDA": ".AUTO",
    "compat.Mesh": "jax.sharding.Mesh",
    "compat.PartitionSpec": "jax.sharding.PartitionSpec",
    "compat.MeshPspecSharding": "jax.sharding.NamedSharding",
    "compat.legacy.DeviceArray": "jax.Array",
    "compat.legacy.KeyArray": "jax.Array",
    "compat.legacy.OptState": "typing.NamedTuple",
    "compat.legacy.config": "jax.config",
}
NAMES |= {
    path.replace(".", ".maps.", 1): new for path, new in NAMES.items() if path.count(".") == 1
}
#: In `isinstance`, these take less than what replaces them, so a file that tests for one keeps it.
NARROWER = {"compat.legacy.DeviceArray", "compat.legacy.KeyArray"}

#: Names that JAX still has, with the patch that gives them another meaning under the runner.
LIVING_NAMES = {
    "jax.pmap": ("pmap-rebuilt pmap-of-two-sizes", ".pmap"),
    "jax.make_mesh": ("mesh-axes-are-auto", ".make_mesh"),
    "jax.experimental.multihost_utils.process_allgather": (
        "allgather-untiled allgather-in-one-process allgather-through-devices",
        ".process_allgather",
    ),
}
#: These read the mesh that `with mesh:` has entered.
OF_THE_MESH_IN_SCOPE = ("xmap", "pjit", "with_sharding_constraint", "thread_resources", "Mesh")
#: JAX's own does not read the helpers' mesh, and does not know when it is in a named map.
CONSTRAINT = "jax.lax.with_sharding_constraint"

#: For a call that a patch has changed: the function to call instead.
CALLS = {
    "take-clips": ".take",
    "take-along-axis-clips": ".take_along_axis",
    "empty-is-zero": "jax.numpy.zeros",
    "isscalar": ".isscalar",
}
#: For a method, the function that takes its object first.
METHODS = {"take-clips": ".take_from"}
#: Or the keyword to add.
KEYWORDS = {
    "unique-nan": "equal_nan=False",
    "initializer-dtype": 'dtype="float32"',
}
#: The functions of `jax.numpy` that get their edit even where the run did not come.
BY_TEXT = {
    "take": "take-clips",
    "take_along_axis": "take-along-axis-clips",
    "empty": "empty-is-zero",
    "isscalar": "isscalar",
    "unique": "unique-nan",
}
#: These let the results of maps meet arrays on other devices.
OF_RESULTS = ("pmap-results", "map-results")
#: The option that each of these sets, which the module of helpers then sets too.
STREAMS = {"random-stream": False, "new-random-stream": True}
#: These give a program the old maps. What they do in a library, today's own functions do too.
OF_MAPS = ("pmap-rebuilt", "pmap-of-two-sizes", *OF_RESULTS)
#: A port must outlive the installed JAX, so `port` applies these even where that has no need.
ON_ANY_JAX = frozenset({"pmap-rebuilt", "pmap-results", "random-stream"})
#: JAX itself meets this one at every mesh that it makes. Without it, a program fails or is right.
OF_MESHES = "mesh-copies-its-devices"
#: These have no effect on a line but to give it a function, which the edits replace by name.
BY_NAME = (
    *(patch for patches, _ in LIVING_NAMES.values() for patch in patches.split()),
    "shard-map-gradients",
    "shard-map-check-only",
)
