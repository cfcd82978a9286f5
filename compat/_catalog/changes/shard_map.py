"""The old `shard_map`."""

from ..change import Change
from ..removal import Removal

PATH = "jax.experimental.shard_map.shard_map"
_MODULE = PATH.rpartition(".")[0]
_MAP = (
    "(lambda f, *specs: jax.jit(__import__('jax.experimental.shard_map', fromlist='_')"
    ".shard_map(f, jax.sharding.Mesh(np.array(jax.devices()[:4]), ('d',)), *specs)))"
)
_SHARED, _SPLIT = "jax.sharding.PartitionSpec()", "jax.sharding.PartitionSpec('d')"

# fmt: off
GRADIENTS = Change(
    "shard-map-gradients", "0.6.0",
    old="a gradient by a replicated value, taken inside `shard_map`, was each device's own",
    new="it is silently summed over the devices, and loops cannot start from constants",
    advice="use `compat.shard_map`, or see [shard_map](../MIGRATION.md#shard_map)",
    restorer="shard_map:old_shard_map", functions=(PATH,), module=_MODULE,
    example=f"{_MAP}(jax.grad(lambda w, v: (w * v).sum()), ({_SHARED}, {_SPLIT}), {_SPLIT})"
            "(jnp.ones(1), jnp.arange(4.))")

#: What `scan` reports and `fix` rewrites. The runner follows the changes instead.
OLD_SHARD_MAP = Removal(
    PATH, added="0.4.3", stand_in="compat.shard_map", replaces=True,
    restored_below=GRADIENTS.changed,
    advice=f"before JAX {GRADIENTS.changed}, {GRADIENTS.old}; now {GRADIENTS.new}")
#: Code that uses one of these was written for today's meaning.
SIGNS_OF_NEW_CODE = frozenset({"jax.lax.pvary", "jax.lax.pcast", "jax.lax.all_gather_invariant"})

ENTRIES = [
    GRADIENTS,
    Change("shard-map-check-only", "0.4.16", since="0.4.3",
           old="`check_rep` changed no gradient, and took `all_gather`'s result as replicated",
           new="a `custom_vjp` rule gets the whole gradient of a replicated result, not a share",
           advice="pass `check_rep=False`",
           restorer="shard_map:old_shard_map", functions=(PATH,), module=_MODULE,
           example=f"{_MAP}(lambda v: lax.all_gather(v, 'd', tiled=True), {_SPLIT}, {_SHARED})"
                   "(jnp.arange(4.))"),
]
