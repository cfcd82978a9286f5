"""What one of JAX's test files says, read without running it."""

import ast


def parse(path):
    return ast.parse(path.read_text(encoding="utf-8"))


def is_test(node):
    return isinstance(node, ast.FunctionDef) and node.name.startswith("test")


def methods(tree):
    """The node of each test, by `Class.method`."""
    return {
        f"{node.name}.{item.name}": item
        for node in tree.body
        if isinstance(node, ast.ClassDef)
        for item in node.body
        if is_test(item)
    }


def private_imports(tree):
    """The path behind each name that the file imports from `jax._src`."""
    paths = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            paths |= {one.asname or one.name: f"{node.module}.{one.name}" for one in node.names}
        elif isinstance(node, ast.Import):
            paths |= {one.asname: one.name for one in node.names if one.asname}
    return {name: path for name, path in paths.items() if path.startswith("jax._src.")}


def private_paths(node, imports):
    """Each whole dotted name under `node` that starts with one of the `imports`, spelt out."""
    attributes, root = [], node
    while isinstance(root, ast.Attribute):
        attributes.insert(0, root.attr)
        root = root.value
    if not isinstance(root, ast.Name):
        for child in ast.iter_child_nodes(node):
            yield from private_paths(child, imports)
    elif root.id in imports:
        yield ".".join([imports[root.id], *attributes])


def is_under(path, prefixes):
    return any(f"{path}.".startswith(f"{prefix}.") for prefix in prefixes)
