"""Writes api.md from the docstrings: python tools/api_reference.py

It reads the source and imports nothing, so the page is the same under every JAX and Python.
An assignment is documented by the `#:` comment above it, or above its group of lines. Such a
comment in `__all__` takes the place of whatever else is said of the name below it.
"""

import ast
import functools
import re
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/api.md"
INTRODUCTION = """\
# API reference

Generated from the docstrings by `python tools/api_reference.py`. Everything here works without
`install`. A module or name that begins with an underscore is private, and `compat.__version__` is
the version of jax-compat.
"""


class Module:
    def __init__(self, name):
        path = ROOT.joinpath(*name.split("."))
        self.name = name
        self.package = name if path.is_dir() else name.rpartition(".")[0]
        file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        self.source = file.read_text(encoding="utf-8")
        self.tree = ast.parse(self.source)

    def statement_for(self, name):
        return next((node for node in self.tree.body if name in bound_by(node)), None)

    def imported_from(self, name):
        """The module that a name comes from, and its name there."""
        for node in ast.walk(self.tree):
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                if (alias.asname or alias.name) == name:
                    relative = "." * node.level + (node.module or "")
                    return resolve_name(relative, self.package), alias.name
        raise LookupError(f"{self.name} does not define {name}")

    def comment_above(self, statement):
        above = "\n".join(self.source.splitlines()[: statement.lineno])
        group = above.rpartition("\n\n")[2]
        comments = re.findall(r"(?:^#: .*\n)+", group, re.M)
        return comments[-1].replace("#: ", "").strip() if comments else ""

    def comment_in_all(self, name):
        found = re.search(rf'^    #: (.*)\n    "{name}",', self.source, re.M)
        return found and found[1]

    def exported(self):
        statement = self.statement_for("__all__")
        return ast.literal_eval(statement.value) if statement else []


load = functools.cache(Module)


def bound_by(statement):
    match statement:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
        case ast.Assign(targets=targets):
            return [target.id for target in targets if isinstance(target, ast.Name)]
    return []


@functools.cache
def public_modules():
    files = (file.relative_to(ROOT).with_suffix("") for file in ROOT.glob("compat/**/*.py"))
    names = (".".join(file.parts).removesuffix(".__init__") for file in files)
    return sorted(name for name in names if "._" not in name)


def parameters(function):
    """As in its `def`, without annotations, `self` or `cls`."""
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    return "(" + re.sub(r"^(self|cls)(, /)?(, |$)", "", ast.unparse(function.args)) + ")"


def as_markdown(docstring):
    """The entries of an `Args:` section become a list."""
    text, _, entries = docstring.partition("Args:\n")
    return text + re.sub(r"^  (?=\S)", "- ", entries, flags=re.M)


def methods_of(cls):
    return {node.name: node for node in cls.body if isinstance(node, ast.FunctionDef)}


def constructor_parameters(cls):
    methods = methods_of(cls)
    if constructor := methods.get("__init__") or methods.get("__new__"):
        return parameters(constructor)
    makers = " ".join(map(ast.unparse, cls.bases + cls.decorator_list))
    if "NamedTuple" not in makers and "dataclass" not in makers:
        return ""
    fields = [
        f"{node.target.id}={ast.unparse(node.value)}" if node.value else node.target.id
        for node in cls.body
        if isinstance(node, ast.AnnAssign)
    ]
    return f"({', '.join(fields)})"


def members(cls):
    for name, method in methods_of(cls).items():
        if not name.startswith("_"):
            is_property = "property" in map(ast.unparse, method.decorator_list)
            call = name if is_property else name + parameters(method)
            summary = " ".join((ast.get_docstring(method) or "").split())
            yield f"- `{call}`: {summary}" if summary else f"- `{call}`"


def describe(module, name):
    """The parameters of a name, if it takes any, and what is said of it."""
    if comment := module.comment_in_all(name):
        return "", comment
    match statement := module.statement_for(name):
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return parameters(statement), as_markdown(ast.get_docstring(statement) or "")
        case ast.ClassDef():
            text = ast.get_docstring(statement) or ""
            if text:
                text = "\n".join([text, "", *members(statement)]).strip()
            return constructor_parameters(statement), text
        case None:
            home, name = module.imported_from(name)
            if not home.startswith("compat"):
                return "", f"JAX's own `{home}.{name}`."
            return describe(load(home), name)
    return "", module.comment_above(statement)


def entries():
    """Each public name's module, heading and text. A name that is offered twice is told once."""
    first_paths = {}
    for module in map(load, public_modules()):
        for name in module.exported():
            path = f"{module.name}.{name}"
            if path not in public_modules():
                signature, text = describe(module, name)
                first_path = first_paths.setdefault((name, signature, text), path)
                if text and first_path != path:
                    signature, text = "", f"The same as `{first_path}`."
                yield module.name, name + signature, text


def page():
    lines, found = [INTRODUCTION], list(entries())
    for name in public_modules():
        summary = ast.get_docstring(load(name).tree).partition("\n\n")[0]
        lines.append(f"## {name}\n\n{summary}\n")
        lines += [f"### `{head}`\n\n{text}\n" for module, head, text in found if module == name]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
