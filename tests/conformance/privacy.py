"""Whether a test method is public. Only its source and the real release have a say in that."""

import ast

from . import source

RULE = (
    "A method is public unless it, or a helper of its file that it names, uses a jax._src name "
    "that had no public path in that release, uses an attribute that starts with an underscore, "
    "reads a jaxpr or the compiler's text, or counts cache misses with JAX's test utilities."
)

#: Private, but they only set a test up: utilities, options, list helpers and jaxlib's version.
SCAFFOLDING = (
    "jax._src.test_util",
    "jax._src.internal_test_util",
    "jax._src.config",
    "jax._src.util",
    "jax._src.lib.xla_extension_version",
)
_COUNTERS = ("jax._src.test_util.count_", "jax._src.test_util.assert_num_")
_INSIDES = {"jaxpr", "eqns", "pretty_print", "as_text", "as_hlo_text", "compiler_ir"}


def private_uses(tree, public_paths):
    """What makes each method private, by `Class.method`. It is empty for a public one."""
    imports = source.private_imports(tree)
    classes = {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}
    helpers = _definitions(tree.body)
    uses = {}
    for method, node in source.methods(tree).items():
        members = _members(classes[method.partition(".")[0]], classes)
        parts = _with_helpers(node, helpers, members)
        uses[method] = sorted({use for part in parts for use in _uses(part, imports, public_paths)})
    return uses


def _definitions(statements):
    found = {}
    for node in statements:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = node
        elif isinstance(node, ast.Assign):
            found |= {one.id: node for one in node.targets if isinstance(one, ast.Name)}
    return found


def _members(node, classes):
    inherited = {}
    for base in map(ast.unparse, node.bases):
        if base in classes:
            inherited |= _members(classes[base], classes)
    return inherited | _definitions(node.body)


def _with_helpers(method, helpers, members):
    parts = [method]
    for part in parts:
        local = _local_names(part)
        for node in ast.walk(part):
            if isinstance(node, ast.Name) and node.id not in local:
                helper = helpers.get(node.id)
            else:
                helper = members.get(node.attr) if _is_on_self(node) else None
            if helper and helper not in parts:
                parts.append(helper)
    return parts


def _local_names(part):
    nodes = list(ast.walk(part))
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return stored | {node.arg for node in nodes if isinstance(node, ast.arg)}


def _is_on_self(node):
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in ("self", "cls")


def _uses(part, imports, public_paths):
    local = _local_names(part)
    visible = {name: path for name, path in imports.items() if name not in local}
    for path in source.private_paths(part, visible):
        if path.startswith(_COUNTERS) or not source.is_under(path, [*SCAFFOLDING, *public_paths]):
            yield path
    nodes = list(ast.walk(part))
    attributes = {n.attr for n in nodes if isinstance(n, ast.Attribute) and not _is_on_self(n)}
    for attribute in attributes:
        if attribute in _INSIDES or (attribute.startswith("_") and not attribute.endswith("__")):
            yield f".{attribute}"
    names = attributes | {node.id for node in nodes if isinstance(node, ast.Name)}
    if "str" in names and names & {"make_jaxpr", "fwd_bwd_jaxprs"}:
        yield "the text of a jaxpr"
