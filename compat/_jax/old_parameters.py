"""Passes a call that was written for old parameters to today's function, name by name."""

import functools
import inspect
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from typing import Any

from .private import find, lookup

_AxisData = lookup("interpreters.batching:AxisData", "old batching rules")

#: Old names, and what they may be called now.
_RENAMED = {
    "allow_opaque_dtype": "allow_extended_dtype",
    "axes": "name_size_pairs",
    "cotangents_in": "cts_in",
    "aval1": "t1",
    "aval2": "t2",
    "new": "trace",
    "xs": "x",
    "ys": "y",
}
#: Old parameters that only named things for people, or that JAX now works out for itself.
_UNNEEDED = {"debug_info", "ident", "jaxprs", "main_type", "suffix", "tag", "transform_name"}
#: Together they have become `axis_data`.
_OF_THE_AXIS = {"axis_name", "axis_size", "sz", "spmd_axis_name"}


def _axis_data(old: dict[str, Any]) -> Any:
    size = old.get("axis_size", old.get("sz"))
    fields = [old.get("axis_name"), size, old.get("spmd_axis_name"), None]
    return _AxisData(*fields[: len(inspect.signature(_AxisData).parameters)])


#: Parameters that are required now, and the value that gives the old behaviour.
_NEW: dict[str, Callable[[dict[str, Any]], Any]] = {
    "axis_data": _axis_data,
    "ctx": lambda old: None,
    "debug_info": lambda old: find("linear_util:_missing_debug_info")("old code"),
    "effects": lambda old: frozenset(),
    "ident": lambda old: None,
    "mesh_axis": lambda old: None,
    "transform_stack": lambda old: False,
}


@functools.cache
def _parsed(parameters: str) -> Signature:
    """From `x,axis=,*,keep=`."""
    found, kind = [], Parameter.POSITIONAL_OR_KEYWORD
    for word in filter(None, parameters.split(",")):
        name = word.strip("*=")
        if word.startswith("**"):
            found.append(Parameter(name, Parameter.VAR_KEYWORD))
        elif word.startswith("*"):
            found += [Parameter(name, Parameter.VAR_POSITIONAL)] if name else []
            kind = Parameter.KEYWORD_ONLY  # type: ignore[assignment]
        else:
            found.append(Parameter(name, kind, default=... if "=" in word else Parameter.empty))
    return Signature(found)


def fits(signature: Signature, args: Sequence, kwargs: dict) -> bool:
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def takes_every_call(function: Callable, parameters: str) -> bool:
    """Whether each call that fitted those old parameters means the same to the function."""
    try:
        today = inspect.signature(function)
    except (TypeError, ValueError):  # a helper that has been rewritten in C++
        return True
    if parameters == "?" or parameters.endswith("*args,**kwargs") or "*gen_" in parameters:
        return True  # a decorator hid the real ones
    old, new = list(_parsed(parameters).parameters.values()), list(today.parameters.values())
    if [one.kind for one in new] == [Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD]:
        return True
    by_position = [one for one in old if one.kind <= Parameter.VAR_POSITIONAL]
    for was, now in zip(by_position, new):
        is_alike = was.kind == now.kind == Parameter.VAR_POSITIONAL or len(old) == 1
        if not (is_alike or now.name in (was.name, _RENAMED.get(was.name))):
            return False
    calls = [old, [one for one in old if one.default is Parameter.empty]]
    return all(
        fits(
            today,
            [one for one in call if one.kind == Parameter.POSITIONAL_OR_KEYWORD],
            {one.name: one for one in call if one.kind == Parameter.KEYWORD_ONLY},
        )
        for call in calls
    )


def forwarding(function: Callable, path: str, old_forms: Sequence[str]) -> Callable:
    """The function, for calls in the first of those forms that they fit.

    An argument that has lost its meaning, or a new one that cannot be supplied, is refused.
    """
    today = inspect.signature(function)

    def forward(*args: Any, **kwargs: Any) -> Any:
        form = next((one for one in old_forms if fits(_parsed(one), args, kwargs)), None)
        if form is None:
            return function(*args, **kwargs)
        call = today.bind_partial()
        try:
            call.arguments.update(_restated(_parsed(form).bind(*args, **kwargs), today))
        except LookupError as error:
            raise NotImplementedError(
                f"{path} took ({form}) and now takes ({','.join(today.parameters)}). jax-compat "
                f"cannot adapt this call, because of {error}. Rewrite it for the new parameters."
            ) from None
        call.apply_defaults()
        return function(*call.args, **call.kwargs)

    return functools.wraps(function, updated=())(forward)


def _restated(old: inspect.BoundArguments, today: Signature) -> dict[str, Any]:
    starred = {one.kind: one.name for one in today.parameters.values() if "VAR" in one.kind.name}
    new: dict[Any, Any] = {}
    for name, value in old.arguments.items():
        kind = old.signature.parameters[name].kind
        target = starred.get(kind) or (name if name in today.parameters else _RENAMED.get(name))
        is_empty = value is None or (isinstance(value, tuple) and not value)
        if target in today.parameters and not (name == "debug_info" and value is None):
            new[target] = value
        elif not (is_empty or name in _UNNEEDED or name in _OF_THE_AXIS):
            raise LookupError(name)
    for name, one in today.parameters.items():
        if name not in new and one.default is one.empty and name not in starred.values():
            new[name] = _NEW[name](old.arguments)
    return new
