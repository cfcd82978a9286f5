"""`ray.init`."""

from collections.abc import Callable
from typing import Any

from ..._settings import with_runner_variables
from ..patcher import Patcher, replacing, wrapping


@wrapping
def pass_variables(today: Callable, *args: Any, **options: Any) -> Any:
    # Ray takes the job's environment from `job_config` only while `runtime_env` is empty.
    given = options.get("runtime_env") or getattr(options.get("job_config"), "runtime_env", {})
    variables = with_runner_variables((given or {}).get("env_vars") or {})
    return today(*args, **{**options, "runtime_env": {**(given or {}), "env_vars": variables}})


@replacing
def keep_address(patcher: Patcher, today: Callable, *args: Any, **options: Any) -> Any:
    context = today(*args, **options)
    addresses = getattr(context, "address_info", None)
    if addresses and not addresses.get("redis_address"):
        patcher.record()
        addresses["redis_address"] = addresses["gcs_address"]
    return context
