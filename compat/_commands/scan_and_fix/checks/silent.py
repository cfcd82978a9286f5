"""What still runs, but with another meaning."""

import ast
from dataclasses import dataclass, field

from ...._settings import JAX_ARRAY_FROM, NEW_RANDOM_STREAM_FROM, RANDOM_STREAM_OPTION
from .. import catalog
from ..context import Context
from ..findings import Finding, Mend
from ..rules import Rule
from . import changes, pmaps

_SEEDS = {"jax.random.PRNGKey", "jax.random.key", "haiku.PRNGSequence"}
_SEVERAL_HOSTS = {
    *("jax.distributed.initialize", "jax.process_count", "jax.process_index"),
    *("jax.host_count", "jax.host_id"),
}
_SPEC_KEYWORDS = {"in_axis_resources", "out_axis_resources", "in_shardings", "out_shardings"}

_RANDOM_STREAM = (
    f"this seed gives other numbers since JAX {NEW_RANDOM_STREAM_FROM}; "
    f"set {RANDOM_STREAM_OPTION.upper()}=0 for the old ones"
)
_PJIT_NONE = (
    "under a mesh, pjit's None means replicated, while jit's leaves the choice to the compiler; "
    "compat.pjit keeps the old meaning"
)
_HOST_LOCAL = (
    f"across processes, xmap and pjit took each host's slice until JAX {JAX_ARRAY_FROM} and take "
    "global arrays since; compat's maps still take slices, jit does not"
)


@dataclass
class Suspicions:
    """Findings that hold only if the code is old, which other files may show."""

    findings: list[Finding] = field(default_factory=list)
    sets_random_stream: bool = False


def check(context: Context) -> Suspicions:
    names = context.names
    suspects: dict[Rule, list[Finding]] = {Rule.RANDOM_STREAM: [], Rule.HOST_LOCAL: []}
    for call in names.all(ast.Call):
        function, arguments = names.callee(call)
        paths = set(names.paths(function))
        if paths & _SEEDS:
            suspects[Rule.RANDOM_STREAM] += _at(context, Rule.RANDOM_STREAM, call, _RANDOM_STREAM)
        elif paths & _SEVERAL_HOSTS:
            suspects[Rule.HOST_LOCAL] += _at(context, Rule.HOST_LOCAL, call, _HOST_LOCAL)
        elif catalog.PJIT in paths:
            specs = arguments[1:3] + [k.value for k in call.keywords if k.arg in _SPEC_KEYWORDS]
            if none := _first_none(specs):
                context.findings += _at(context, Rule.PJIT_NONE, none, _PJIT_NONE)

    strings = (node.value for node in names.all(ast.Constant) if isinstance(node.value, str))
    return Suspicions(
        [min(found, key=Finding.place) for found in suspects.values() if found]
        + changes.check(context)
        + pmaps.check(context),
        any(RANDOM_STREAM_OPTION in text.lower() for text in strings),
    )


def _at(context: Context, rule: Rule, node: ast.expr, message: str) -> list[Finding]:
    mend = Mend.RUNNER if rule is Rule.RANDOM_STREAM else Mend.FIX
    wanted = context.wants(rule, node)
    return [Finding(rule, context.locate(node), message, mend)] if wanted else []


def _first_none(specs: list[ast.expr]) -> ast.expr | None:
    """A None that is a whole spec; the None in `P(None, "x")` is not."""
    pending = specs[::-1]
    while pending:
        match node := pending.pop():
            case ast.Constant(value=None):
                return node
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Dict(values=items):
                pending += items[::-1]
    return None
