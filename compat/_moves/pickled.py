"""The private names that old pickles hold. `_seam/pickles.py` has those of JAX's living modules."""

from .move import Move, rows

# fmt: off
ROWS = [
    Move("jax._src.device_array.reconstruct_device_array", added="0.3.14", removed="0.4.9",
         stand_in="compat.legacy.reconstruct_array"),
    Move("jax.experimental.array._reconstruct_array", added="0.3.17", removed="0.3.19",
         stand_in="compat.legacy.reconstruct_array"),

    *rows("optax._src.transform.{}", "CentralState ClipByGlobalNormState ClipState IdentityState",
          removed="0.0.8", native="optax.EmptyState"),
    *rows("optax._src.transform.{}", "NonNegativeParamsState ZeroNansState",
          removed="0.0.8", native="optax.{}"),
    *rows("optax._src.wrappers.{}", "LookaheadParams LookaheadState",
          removed="0.0.8", native="optax.{}"),
    *rows("optax._src.{}", "contrib contrib.mechanic experimental experimental.complex_valued",
          kind="module", removed="0.1.8", native="optax.contrib"),
    Move("optax._src.privacy", "module", removed="0.1.8", native="optax.contrib"),
    Move("optax._src.wrappers.MaybeUpdateState", removed="0.2.5",
         native="optax.ConditionallyTransformState"),
    Move("optax._src.transform.ScaleByFromageState", removed="0.1.5",
         stand_in="compat.legacy.ScaleByFromageState"),
]
