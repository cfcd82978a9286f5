"""The module of helpers that `port` writes."""

import ast
import re
from collections.abc import Iterable, Sequence

from packaging.version import Version

from ..._engine.maps.codegen import helpers
from ..._settings import NEW_RANDOM_STREAM_FROM, PORTED_DOCSTRING, RANDOM_STREAM_OPTION

_OF_EDITS = "# The files that `port --write` has edited import this module."
_STREAM = """\
# JAX {release} changed the numbers that a seed gives. This keeps the program's own, unless the
# variable says otherwise. To choose in the program, do so after this module is imported.
_STREAM = os.environ.get("{variable}", "{stream}")
jax.config.update("{option}", _STREAM.lower() in ("1", "y", "yes", "t", "true", "on"))"""

#: Only for the check of `--output`: each line that makes a map gets the function written for it.
_ROUTING = """

def _routed(kind, general):
    import os, sys

    def make(*args, **kwargs):
        frame = sys._getframe(1)
        if frame.f_globals is globals():
            return general(*args, **kwargs)
        while frame:
            place = kind, os.path.basename(frame.f_code.co_filename), frame.f_lineno
            if place in _ROUTES:
                body = args[0] if args else kwargs.get("fun", kwargs.get("f"))
                return globals()[_ROUTES[place]](body)
            if not frame.f_globals.get("__name__", "").startswith("_jax_compat"):
                break
            frame = frame.f_back
        return general(*args, **kwargs)

    return make


for _kind in {kind for kind, _, _ in _ROUTES}:
    globals()[_kind] = _routed(_kind, globals()[_kind])
"""


def module_text(
    used: Iterable[str],
    ports: Sequence[str],
    version: Version,
    stream: bool | None,
    for_edits: bool,
) -> str:
    """`used` are names of helpers, and `ports` the source of more functions."""
    option = ""
    if stream is not None:
        name = RANDOM_STREAM_OPTION
        option = _STREAM.format(
            release=NEW_RANDOM_STREAM_FROM, option=name, variable=name.upper(), stream=stream
        )
    used = {*used, *helpers.names_in("\n".join([option, *ports]))}
    imports, definitions = helpers.imports_and_definitions(used, version)
    imports = "import os\n" * bool(option) + imports
    parts = f'"""{PORTED_DOCSTRING}"""', _OF_EDITS * for_edits, imports, option
    top = "\n\n".join(filter(None, parts))
    return "\n\n\n".join(filter(None, [top, definitions, *map(str.strip, ports)])) + "\n"


def harm_of_replacing(before: str, text: str) -> str | None:
    """What the programs that use the module's earlier text would lose, if anything."""
    if _OF_EDITS not in text:
        return "holds helpers that edited files import" if _OF_EDITS in before else None
    stream, release = (
        [re.findall(rf"(?m)^{name} = .*", each) for each in (before, text)]
        for name in ("_STREAM", "_WRITTEN_FOR")
    )
    if before and (stream[0] != stream[1] or release[0] not in ([], release[1])):
        return (
            "was written for another --as or random stream, and the programs that use it would "
            "get other numbers"
        )
    return None


def with_routes(text: str, routes: dict[tuple[str, str, int], str]) -> str:
    return f"{text}\n_ROUTES = {routes!a}\n{_ROUTING}"


def contents_of(text: str) -> tuple[set[str], list[str]]:
    """Of a module that an earlier run wrote: the names in it, and its functions of single maps."""
    functions = (node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef))
    names = {node.name: ast.get_source_segment(text, node) or "" for node in functions}
    ports = [source for name, source in names.items() if name not in helpers.all_names()]
    return {*names, *helpers.names_in(text)}, ports
