"""The names of the old `jax.experimental.maps` module."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from ._engine.maps import soft_pmap, xmap
from ._engine.resources import (
    EMPTY_ENV,
    Mesh,
    ResourceEnv,
    SerialLoop,
    mesh,
    serial_loop,
    thread_resources,
)
from ._errors import JAXTypeError

__all__ = [
    "EMPTY_ENV",
    "EXPERIMENTAL_SPMD_LOWERING",
    "AxisName",
    "FrozenDict",
    "JAXTypeError",
    "Mesh",
    "ResourceAxisName",
    "ResourceEnv",
    "ResourceSet",
    "SerialLoop",
    "loop",
    "mesh",
    "serial_loop",
    "soft_pmap",
    "thread_resources",
    "xmap",
]

#: For annotations: the name of a logical axis.
AxisName = Hashable
#: For annotations: the name of a mesh axis or a loop.
ResourceAxisName = Hashable
#: For annotations: a value of `axis_resources`.
ResourceSet = ResourceAxisName | SerialLoop | tuple[ResourceAxisName | SerialLoop, ...]

#: What JAX 0.2.14 called `serial_loop`.
loop = serial_loop

#: Old code sets this. It chose between two lowerings with the same results, and changes nothing.
EXPERIMENTAL_SPMD_LOWERING = False


class FrozenDict(Mapping[Any, Any]):
    """A hashable mapping."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.contents = dict(*args, **kwargs)

    def __getitem__(self, key: Any) -> Any:
        return self.contents[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.contents)

    def __len__(self) -> int:
        return len(self.contents)

    def __hash__(self) -> int:
        return hash(frozenset(self.contents.items()))

    def __repr__(self) -> str:
        return f"FrozenDict({self.contents})"
