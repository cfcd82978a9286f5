"""Array types, their attributes, and numerical functions."""

from .removal import Removal, each

# fmt: off
ENTRIES = [
    Removal("jax.numpy.DeviceArray", removed="0.4.14", stand_in="compat.legacy.DeviceArray"),
    *each("jax.interpreters.xla.{}", "DeviceArray _DeviceArray Buffer",
        removed="0.4.11", stand_in="compat.legacy.DeviceArray"),
    Removal("jax._src.device_array", "module", "0.2.26", "0.4.9"),
    *each("jax._src.device_array.{}", "DeviceArray _DeviceArray",
        added="0.2.26", removed="0.4.9", stand_in="compat.legacy.DeviceArray"),
    Removal("jax.ShapedArray", removed="0.4.14", native="jax.core.ShapedArray"),
    *(
        Removal(f"jax.Array.{name}", "attribute", removed=removed, advice=f"use {advice}")
        for name, removed, advice in [
            ("device_buffer", "0.4.27", "x.addressable_data(0)"),
            ("device_buffers", "0.4.27", "[shard.data for shard in x.addressable_shards]"),
            ("sharding_spec", "0.4.1", "x.sharding"),
            ("indices", "0.4.1", "[shard.index for shard in x.addressable_shards]"),
            ("to_py", "0.4.1", "numpy.asarray(x)"),
            ("block_host_until_ready", "0.4.1", "x.block_until_ready()"),
            ("copy_to_device", "0.4.1", "jax.device_put(x, device)"),
            ("broadcast", "0.4.14", "jax.lax.broadcast"),
            ("broadcast_in_dim", "0.4.14", "jax.lax.broadcast_in_dim"),
            ("split", "0.4.14", "jax.numpy.split"),
            ("tile", "0.3.17", "jax.numpy.tile"),
            ("__float__", "0.4.25", "x.item() for an array of one element"),
            ("__int__", "0.4.25", "x.item() for an array of one element"),
        ]
    ),
    *each("jax.{}.named_shape", "core.ShapedArray ShapeDtypeStruct", kind="attribute",
        removed="0.4.34", advice="outside a map it is empty; inside, use jax.lax.psum(1, name)"),
    Removal("jax.Device.__call__", "attribute", removed="0.4.27",
        advice="write x.device for x.device()"),

    *each("jax.ops.{}", "index_update index_add index_mul index_min index_max",
        removed="0.3.2", stand_in="compat.legacy.{}", advice="use x.at[index]"),
    Removal("jax.ops.index", removed="0.3.2", native="jax.numpy.index_exp"),

    *(
        Removal(f"jax.numpy.{name}", removed=removed, native=f"jax.numpy.{native}")
        for name, removed, native in [
            ("alltrue", "0.4.16", "all"),
            ("sometrue", "0.4.16", "any"),
            ("product", "0.4.16", "prod"),
            ("cumproduct", "0.4.16", "cumprod"),
            ("row_stack", "0.4.24", "vstack"),
            ("trapz", "0.4.24", "trapezoid"),
            ("round_", "0.4.38", "round"),
            ("fix", "0.10.0", "trunc"),
        ]
    ),
    *each("jax.numpy.{}", "NINF NZERO PZERO in1d", removed="0.4.24", stand_in="compat.legacy.{}"),
    Removal("jax.numpy.msort", removed="0.4.9", stand_in="compat.legacy.msort"),
    Removal("jax.numpy.issubsctype", removed="0.4.24", stand_in="compat.legacy.issubsctype"),
    Removal("jax.numpy.lax_numpy", removed="0.3.5", native="jax.numpy"),
    *each("jax.scipy.linalg.{}", "tril triu", removed="0.4.24", native="jax.numpy.{}"),
    Removal("jax.scipy.linalg.polar_unitary", added="0.2.18", removed="0.4.3", restored=False,
        advice="use jax.scipy.linalg.polar"),
    Removal("jax.scipy.special.sph_harm", added="0.2.17", removed="0.10.0", restored=False,
        advice="use jax.scipy.special.sph_harm_y(n, m, phi, theta), whose order is different"),
    Removal("jax.nn.normalize", removed="0.4.29", native="jax.nn.standardize"),
    Removal("jax.lax.tie_in", removed="0.4.29", stand_in="compat.legacy.tie_in"),
    Removal("jax.lax.prod", removed="0.4.15", native="math.prod"),
    Removal("jax.lax.zeros_like_array", removed="0.9.0", native="jax.numpy.zeros_like"),
    *each("jax.lax.{}", "infeed outfeed", removed="0.7.0", restored=False,
        advice="use jax.experimental.io_callback"),

    *(
        Removal(path, added=added, removed="0.4.24", stand_in="compat.legacy.KeyArray",
             advice="use jax.Array in an annotation")
        for path, added in [("jax.random.KeyArray", "0.2.21"), ("jax.random.PRNGKeyArray", "0.3.8"),
                            ("jax.prng.PRNGKeyArray", "0.2.20")]
    ),
    Removal("jax.random.shuffle", removed="0.4.31", stand_in="compat.legacy.shuffle"),
    *each("jax.random.{}", "threefry2x32_key rbg_key unsafe_rbg_key",
        added="0.2.22", removed="0.4.24", stand_in="compat.legacy.{}"),
    Removal("jax.random.threefry_2x32", removed="0.4.24", native="jax.extend.random.threefry_2x32"),
    Removal("jax.random.default_prng_impl", added="0.2.27", removed="0.4.24", internal=True,
        advice="use jax.random.key_impl"),
    Removal("jax.prng", "module", "0.2.20", "0.4.24", native="jax.extend.random"),
]
