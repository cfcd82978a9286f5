"""The uses of `compat` itself, for a team that counts down to none."""

from ..context import Context
from ..findings import Finding, Mend
from ..rules import Rule

_MAPS = ("xmap", "soft_pmap", "pjit", "pmap")


def check(context: Context) -> None:
    names = context.names
    places = [(found.alias, {found.path}) for found in names.imports]
    for root in names.uses:
        # The longest that is still a name: in `maps.xmap(f).lower`, that is `maps.xmap`.
        named = [link for link in names.chain_from(root) if names.paths(link)]
        places += [(link, {*names.paths(link)}) for link in named[-1:]]  # type: ignore[misc]
    for node, paths in places:
        path = min((each for each in paths if each.partition(".")[0] == "compat"), default=None)
        if path and context.wants(Rule.REMAINING, node):
            is_map = path.rpartition(".")[2] in _MAPS
            advice = (
                "`jax-compat port` writes it" if is_map else "see the replacements in MIGRATION.md"
            )
            message = f"{path} needs jax-compat; for plain JAX, {advice}"
            finding = Finding(Rule.REMAINING, context.locate(node), message, Mend.PERSON, path)
            context.findings.append(finding)
