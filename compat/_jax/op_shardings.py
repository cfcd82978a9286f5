"""The compiler's two forms of a sharding."""

from typing import Any

from .private import find


def as_hlo_sharding(sharding: Any) -> Any:
    """An `HloSharding`, from one or from its protocol buffer, an `OpSharding`."""
    client = find("lib:xla_client")
    is_buffer = isinstance(sharding, client.OpSharding)
    return client.HloSharding.from_proto(sharding) if is_buffer else sharding
