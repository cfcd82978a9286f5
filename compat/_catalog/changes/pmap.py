"""pmap, and the arrays that the maps return. `scan_and_fix/checks/pmaps.py` finds their signs."""

from ..change import Change, Sign, paths

_PMAP = "jax.pmap jax.device_put_sharded jax.device_put_replicated"
_RESULTS = "jax.Array.__getitem__ jax.Array.__iter__ jax.jit"

# fmt: off
REBUILT = Change(
    "pmap-rebuilt", "0.8.0",
    targets=_PMAP, callers="everyone",
    old="`pmap` could be nested, and took its inputs from any device",
    new="it is a `shard_map` under `jit`, which refuses both",
    advice="use `compat.pmap`, or one `jax.shard_map` over a mesh with an axis for each level",
    restorer="pmap:old_pmap", functions=("jax.pmap",),
    example="jax.pmap(jax.pmap(lambda v: jax.lax.psum(v, 'j'), 'j'))(jnp.ones((2, 3)))")
ROWS_OF_PMAP = Change(
    "pmap-results", "0.8.0",
    targets=_RESULTS,
    old="row `i` of a result of `pmap` was device `i`'s own, and results could meet any array",
    new="indexing runs on all devices, and arrays on different devices cannot meet",
    advice="take `x.addressable_shards[i].data[0]`, and `jax.device_put` arrays to one place",
    restorer="pmap:old_results",
    example="jax.pmap(abs)(jnp.ones(4))[3] + jax.pmap(abs)(jnp.ones(2))[0]")

ENTRIES = [
    REBUILT,
    ROWS_OF_PMAP,
    Change("pmap-of-two-sizes", "0.7.0",
           targets=_PMAP, callers="everyone",
           old="each of several `pmap`s in one program summed over its own rows",
           new="JAX 0.7 silently sums over other rows if their sizes differ; later ones refuse",
           advice="use `compat.pmap`",
           restorer="pmap:old_pmap",
           example="(lambda f: jax.jit(lambda v: f(v[:2]).sum() + f(v)))"
                   "(jax.pmap(lambda v: jax.lax.psum(v, 'i'), 'i'))(jnp.arange(8.))"),
    Change("map-results", "0.4.1",
           targets=_RESULTS,
           old="the results of `xmap` and `soft_pmap` were like those of `pmap`",
           new="they are sharded arrays like any other",
           advice=ROWS_OF_PMAP.advice,
           restorer="pmap:old_results",
           example="jax.soft_pmap(abs)(jnp.ones(8))[3] + jax.device_put(1., jax.devices()[1])"),
    Change("pmap-shards", "0.4.34",
           targets="jax.Array.addressable_data jax.Array.addressable_shards "
                   "jax.Array.global_shards jax.make_array_from_single_device_arrays",
           old="each device's shard of a result of `pmap` lacked the mapped dimension",
           new="it has that dimension, with size 1", advice="index the shard with `[0]`",
           restorer="pmap:shards_without_the_mapped_dimension", callers="program",
           functions=paths("jax", "pmap device_put_sharded device_put_replicated"),
           sign=Sign.ATTRIBUTE, words="addressable_data addressable_shards global_shards",
           example="jax.pmap(abs)(m).addressable_shards[1].data"),
    Change("ppermute-iterables", "0.11.1",
           old="`ppermute` took its pairs from any iterable",
           new="it needs a list or a tuple",
           advice="pass `list(pairs)`",
           restorer="pmap:any_iterable_of_pairs", functions=("jax.lax.ppermute",),
           example="jax.pmap(lambda v: jax.lax.ppermute(v, 'i', zip([0, 1], [1, 0])), 'i')"
                   "(jnp.arange(2))"),
]
