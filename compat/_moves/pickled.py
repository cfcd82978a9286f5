"""The private names that old pickles hold. `_seam/pickles.py` has those of JAX's living modules."""

from .move import Move

# fmt: off
ROWS = [
    Move("jax._src.device_array.reconstruct_device_array", added="0.3.14", removed="0.4.9",
         stand_in="compat.legacy.reconstruct_array"),
    Move("jax.experimental.array._reconstruct_array", added="0.3.17", removed="0.3.19",
         stand_in="compat.legacy.reconstruct_array"),

    Move("optax._src.privacy", "module", removed="0.1.8", native="optax.contrib"),
    Move("optax._src.wrappers.MaybeUpdateState", removed="0.2.5",
         native="optax.ConditionallyTransformState"),
    Move("optax._src.transform.ScaleByFromageState", removed="0.1.5",
         stand_in="compat.legacy.ScaleByFromageState"),
]
