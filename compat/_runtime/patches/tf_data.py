"""TensorFlow's `tf.data`."""

from ..patcher import Patcher

_TUNING_OPTIONS = """
    autotune autotune_buffers autotune_cpu_budget autotune_ram_budget
    filter_with_random_uniform_fusion hoist_random_uniform reorder_data_discarding_ops
"""


def ignore_tuning_options(patcher: Patcher) -> None:
    for name in _TUNING_OPTIONS.split():
        if not hasattr(patcher.module.OptimizationOptions, name):
            patcher.set(patcher.module.OptimizationOptions, name, None)
