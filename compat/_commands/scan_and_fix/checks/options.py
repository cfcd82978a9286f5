"""Removed config options: `config.update("name", ...)` and `config.name`."""

import ast

from .. import catalog
from ..context import Context
from ..rules import Rule

_CONFIGS = {
    f"{config}{flags}" for config in ("jax.config", "jax.config.config") for flags in ("", ".FLAGS")
}


def check(context: Context) -> None:
    for node in context.names.all(ast.Attribute):
        if node.attr in catalog.OPTIONS:
            _check_option(context, node, node.value, node.attr)
    for call in context.names.all(ast.Call):
        match call:
            case ast.Call(
                func=ast.Attribute(value=config, attr="update" | "read" | "_read"),
                args=[ast.Constant(value=str(option)), *_],
            ) if option in catalog.OPTIONS:
                _check_option(context, call, config, option)


def _check_option(context: Context, node: ast.expr, config: ast.expr, option: str) -> None:
    paths = _CONFIGS.intersection(context.names.paths(config))
    if not paths:
        return
    removal = catalog.OPTIONS[option]
    fixed = context.wants(Rule.OPTION, node)
    if any(path.endswith(".FLAGS") for path in paths):  # which is removed, and mended, itself
        fixed = fixed and context.is_mended(config)
    else:
        fixed = fixed and bool(
            removal.stand_in and context.redirect(Rule.OPTION, config, removal.stand_in)
        )
    context.report(Rule.OPTION, node, option, removal, removal.stand_in, fixed=fixed)
