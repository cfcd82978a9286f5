REMOVED_FLAGS = {"0.4.30": "xla_gpu_enable_async_collectives"}
