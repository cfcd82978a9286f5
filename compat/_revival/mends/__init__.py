"""What old libraries need that no name in a module can give. docs/libraries.md lists each."""

from collections.abc import Callable
from types import ModuleType

from ..patches import Patches
from . import libraries, optax_states, python

#: For each module, what is done to it once it has loaded.
MENDS: dict[str, Callable[[ModuleType, Patches], None]] = {
    "dataclasses": python.allow_unhashable_defaults,
    "random": python.accept_floats_and_sets,
    "unittest": python.restore_assertion_aliases,
    "jax": libraries.mend_jax,
    "jax.experimental.layout": libraries.take_both_layouts,
    "jax.numpy.linalg": libraries.factor_half_precision,
    "optax._src.factorized": optax_states.regroup_factored_state,
    "optax._src.linesearch": optax_states.complete_linesearch_state,
    "optax.contrib": optax_states.mend_contrib,
    "ray": libraries.keep_address_of_ray,
    "tensorflow.python.data.ops.options": libraries.accept_old_tuning_options,
    "transformers.utils.versions": libraries.lift_check_of_tokenizers,
}


def mend(module: ModuleType, patches: Patches) -> None:
    if module.__name__ in MENDS:
        MENDS[module.__name__](module, patches)
