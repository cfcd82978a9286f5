"""Living modules that old code reaches without importing them, as other imports did that for it."""

from .. import catalog
from ..context import Context
from ..findings import Finding, Mend
from ..rules import Rule


def check(context: Context) -> None:
    names = context.names
    for module in catalog.ONCE_IMPLIED_MODULES:
        if any(f"{found.path}.".startswith(f"{module}.") for found in names.imports):
            continue
        for root in names.uses:
            chain = names.chain_from(root)
            paths = names.paths(chain[-1])
            if not any(path.startswith(f"{module}.") and not catalog.find(path) for path in paths):
                continue
            node = next((link for link in chain if module in names.paths(link)), None)
            if node and context.wants(Rule.MODULE, node):
                fixed = context.redirect(Rule.MODULE, node, module, is_module=True)
                message = f"{module} is no longer imported along with other modules; import it"
                mend = Mend.FIX if fixed else Mend.RUNNER
                context.findings.append(
                    Finding(Rule.MODULE, context.locate(node), message, mend, module)
                )
