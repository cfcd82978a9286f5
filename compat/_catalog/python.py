"""What Python has dropped. Today's JAX forces today's Python on old code."""

from .removal import Removal, each

# fmt: off
_ABSTRACT_CLASSES = """
    AsyncGenerator AsyncIterable AsyncIterator Awaitable Callable Collection Container Coroutine
    Generator Hashable ItemsView Iterable Iterator KeysView Mapping MappingView MutableMapping
    MutableSequence MutableSet Reversible Sequence Set Sized ValuesView
"""

ENTRIES = [
    *each("collections.{}", _ABSTRACT_CLASSES, removed="3.10", native="collections.abc.{}"),
    *each("inspect.{}", "ArgSpec getargspec", removed="3.11", stand_in="compat.stdlib.{}"),
    *each("base64.{}string", "encode decode", removed="3.9", native="base64.{}bytes"),
    Removal("configparser.SafeConfigParser", removed="3.12", native="configparser.ConfigParser"),
    Removal("imp", "module", removed="3.12", advice="use importlib"),
    Removal("imp.load_source", removed="3.12", stand_in="compat.stdlib.load_source"),
    Removal("imp.new_module", removed="3.12", native="types.ModuleType"),
    Removal("imp.reload", removed="3.12", native="importlib.reload"),
]
