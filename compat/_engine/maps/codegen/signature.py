"""Source for a call's static, donated and keyword arguments."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from ..call import Call, parameters
from ..call_plan import CallPlan
from .source import Body, function, identifier, literal


def jit_options(call: Call, plan: CallPlan) -> dict[str, str | None]:
    arguments = call.arguments
    ends = accumulate(child.num_leaves for child in call.tree.children())
    firsts = zip(arguments.dynamic_slots, call.tree.children(), ends)
    donated = [slot for slot, child, end in firsts if child.num_leaves and plan.donated[end - 1]]
    static = [slot for slot, _, _ in arguments.static]
    return _options("static", static) | _options("donate", donated)


def _options(role: str, slots: Sequence[Any]) -> dict[str, str | None]:
    options: dict[str, str | None] = {}
    for suffix, kind in (("argnums", int), ("argnames", str)):
        if chosen := tuple(slot for slot in slots if isinstance(slot, kind)):
            options[f"{role}_{suffix}"] = literal(chosen if len(chosen) > 1 else chosen[0])
    return options


def with_static_and_keywords(call: Call, inner: Body) -> Body:
    """`inner` maps a function of the dynamic arguments alone, all by position."""
    slots, names = call.arguments.dynamic_slots, list[str]()
    declared = parameters(call.fun)
    for at in range(call.arguments.positional_count):
        wanted = declared[at] if at < len(declared) else f"arg{at}"
        names.append(
            identifier(wanted, [*names, "fun", "spread", "kwargs", "dynamic", "dict", "zip"])
        )
    dynamic = [names[slot] for slot in slots if isinstance(slot, int)]
    keywords = [slot for slot in slots if isinstance(slot, str)]
    received, passed, given = dynamic, names, dynamic
    if keywords:
        received, given = [*dynamic, "*values"], [*dynamic, "*map(kwargs.get, sorted(kwargs))"]
        passed = [*names, "**dict(zip(sorted(kwargs), values))"]
    outer = Body(helpers=inner.helpers)
    outer.add(function("spread", "fun", [*inner.statements, f"return {inner.current}"]))
    statements = [
        f"dynamic = lambda {', '.join(received)}: fun({', '.join(passed)})",
        f"return spread(dynamic)({', '.join(given)})",
    ]
    outer.define("ported", statements, ", ".join([*names, "**kwargs"] if keywords else names))
    return outer


def on_leaves(inner: Body) -> Body:
    """`inner` maps a function from the leaves of the arguments to those of the results."""
    outer = Body(helpers=inner.helpers)
    outer.add(
        "# A prefix would need your own classes, so here there is an entry for each leaf.",
        function("on_leaves", "fun", [*inner.statements, f"return {inner.current}"]).lstrip(),
    )
    flat = [
        "results, trees['results'] = jax.tree.flatten(fun(*trees['args'].unflatten(leaves)))",
        "return results",
    ]
    statements = [
        "trees = {'args': jax.tree.structure(args)}",
        function("flat", "*leaves", flat),
        "results = on_leaves(flat)(*jax.tree.leaves(args))",
        "return trees['results'].unflatten(results)",
    ]
    outer.define("on_trees", [line.replace("'", '"') for line in statements])
    return outer
