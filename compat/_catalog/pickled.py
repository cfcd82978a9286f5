"""The private names that old pickles hold. `_jax/pickles.py` has those in modules that exist."""

from .removal import Removal, each

# fmt: off
ENTRIES = [
    Removal("jax._src.device_array.reconstruct_device_array", added="0.3.14", removed="0.4.9",
        stand_in="compat.legacy.reconstruct_array"),
    Removal("jax.experimental.array._reconstruct_array", added="0.3.17", removed="0.3.19",
        stand_in="compat.legacy.reconstruct_array"),

    *each("optax._src.transform.{}", "CentralState ClipByGlobalNormState ClipState IdentityState",
        removed="0.0.8", native="optax.EmptyState"),
    *each("optax._src.transform.{}", "NonNegativeParamsState ZeroNansState",
        removed="0.0.8", native="optax.{}"),
    *each("optax._src.wrappers.{}", "LookaheadParams LookaheadState",
        removed="0.0.8", native="optax.{}"),
    *each("optax._src.{}", "contrib contrib.mechanic experimental experimental.complex_valued",
        kind="module", removed="0.1.8", native="optax.contrib"),
    Removal("optax._src.privacy", "module", removed="0.1.8", native="optax.contrib"),
    Removal("optax._src.wrappers.MaybeUpdateState", removed="0.2.5",
        native="optax.ConditionallyTransformState"),
    Removal("optax._src.transform.ScaleByFromageState", removed="0.1.5",
        stand_in="compat.legacy.ScaleByFromageState"),
]
