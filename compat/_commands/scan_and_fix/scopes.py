"""What each name in a file stands for: imports, aliases and shadowing, in one linear walk.

libcst has such an analysis, but at over a millisecond a line it is too slow for large files.
"""

import ast
import builtins
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal, TypeVar

from . import catalog
from .text import SourceBlock

Node = TypeVar("Node", bound=ast.AST)
ImportStatement = ast.Import | ast.ImportFrom
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

#: What these names mean where nothing binds them, as after `from common import *` or `%run`.
_CUSTOMARY = {"jax": "jax", "jnp": "jax.numpy", "optax": "optax", "chex": "chex"}
_PARTIALS = {"functools.partial", "jax.tree_util.Partial", "jax.partial"}
# Bounds on what is followed, which keep the walk linear.
_LONGEST_PATH = 12
_MOST_MEANINGS = 12
_BRANCHING = {"If", "While", "Try", "TryStar", "Match", "IfExp", "BoolOp"}


@dataclass(eq=False)
class NameScope:
    kind: Literal["module", "class", "function", "comprehension"]
    parent: "NameScope | None" = None
    variables: "dict[str, Variable]" = field(default_factory=dict)
    #: Names that `global` or `nonlocal` hands to another scope.
    borrowed: "dict[str, NameScope]" = field(default_factory=dict)


@dataclass(eq=False)
class Import:
    """One name of an import statement."""

    statement: ImportStatement
    alias: ast.alias
    block: SourceBlock
    scope: NameScope
    conditional: bool

    @property
    def path(self) -> str:
        """What is imported."""
        if isinstance(self.statement, ast.Import):
            return self.alias.name
        module = "." * self.statement.level + (self.statement.module or "")
        return module if self.alias.name == "*" else f"{module}.{self.alias.name}"

    @property
    def name(self) -> str:
        return self.alias.asname or self.alias.name.partition(".")[0]

    @property
    def binds_package(self) -> bool:
        """`import a.b` binds `a`, not `a.b`."""
        return isinstance(self.statement, ast.Import) and not self.alias.asname


@dataclass(frozen=True)
class Meaning:
    """A dotted path that a name may stand for."""

    path: str
    #: The import behind it, and the variable which that bound; None for an unbound name.
    source: Import | None = None
    variable: "Variable | None" = None
    #: The result of a call has the callee's path with `()` after it.
    how: Literal["import", "star", "assignment", "partial", "call"] = "import"


#: Keyed by path. The key None stands for any value that we do not follow.
Meanings = dict[str | None, Meaning | None]


@dataclass(eq=False)
class Variable:
    scope: NameScope
    imports: list[Import] = field(default_factory=list)
    #: What it may hold at this point of the walk, and what it holds at any time.
    now: Meanings = field(default_factory=dict)
    ever: Meanings = field(default_factory=dict)


def _merge(old: Meanings, new: Meanings) -> Meanings:
    return old | (new if len(old) < _MOST_MEANINGS else {None: None})


def split_chain(node: ast.expr) -> tuple[ast.expr, list[str]]:
    """`a.b.c` gives the node of `a`, and `["b", "c"]`."""
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    return node, attributes[::-1]


class Names:
    """The resolved names of one file, and an index of its nodes."""

    def __init__(self, blocks: Iterable[SourceBlock]) -> None:
        self.module = NameScope("module")
        self.imports: list[Import] = []
        self.uses: dict[ast.Name, Meanings] = {}
        self.parents: dict[ast.AST, ast.AST] = {}
        self.blocks: dict[ast.AST, SourceBlock] = {}
        #: Every path that a name is bound to in any scope.
        self.bound: dict[str, set[str | None]] = defaultdict(set)
        self._by_type: dict[type, list[Any]] = defaultdict(list)
        _Walk(self).run(blocks)

    def add(self, node: ast.AST, parent: ast.AST, block: SourceBlock) -> None:
        self.parents[node] = parent
        self.blocks[node] = block
        self._by_type[type(node)].append(node)

    def all(self, kind: type[Node]) -> list[Node]:
        return self._by_type[kind]

    def meanings(self, node: ast.expr) -> list[Meaning]:
        """What a name or attribute chain may stand for."""
        root, attributes = split_chain(node)
        found = self.uses.get(root, {}).values() if isinstance(root, ast.Name) else ()
        if not attributes:
            return [meaning for meaning in found if meaning]
        return [replace(m, path=".".join([m.path, *attributes])) for m in found if m]

    def paths(self, node: ast.expr) -> list[str]:
        root, attributes = split_chain(node)
        found = self.uses.get(root, {}) if isinstance(root, ast.Name) else ()
        return [".".join([path, *attributes]) for path in found if path]

    def is_certain(self, node: ast.expr) -> bool:
        """Whether the chain has one meaning, whichever way the program went."""
        root, _ = split_chain(node)
        return isinstance(root, ast.Name) and len(self.uses.get(root, ())) == 1

    def chain_from(self, root: ast.Name) -> list[ast.Name | ast.Attribute]:
        """The nodes of `a`, `a.b`, `a.b.c` and so on."""
        chain: list[ast.Name | ast.Attribute] = [root]
        while isinstance(parent := self.parents[chain[-1]], ast.Attribute):
            chain.append(parent)
        return chain

    def callee(self, call: ast.Call) -> tuple[ast.expr, list[ast.expr]]:
        """The function called, seen through `partial`, and its positional arguments."""
        if call.args and _PARTIALS.intersection(self.paths(call.func)):
            return call.args[0], call.args[1:]
        return call.func, call.args


class _Walk:
    """Visits nodes in the order Python runs them; a function's body waits for its surroundings.

    Each `_visit_*` yields the children to visit, so deep trees need no recursion.
    """

    def __init__(self, names: Names) -> None:
        self._names = names
        self._scope = names.module
        self._branches = 0
        self._stars: dict[str, Import] = {}
        self._waiting: deque[tuple[Function, NameScope]] = deque()
        self._outer_uses: list[ast.Name] = []

    def run(self, blocks: Iterable[SourceBlock]) -> None:
        for block in blocks:
            self._visit(block.tree, iter(block.tree.body), block)
        while self._waiting:
            function, self._scope = self._waiting.popleft()
            self._outer_uses = []
            body = function.body if isinstance(function.body, list) else [function.body]
            self._visit(function, iter(body), self._names.blocks[function])
            for use in self._outer_uses:
                if use.id in self._scope.variables:  # bound further down, so local throughout
                    self._names.uses.pop(use, None)

    def _visit(self, top: ast.AST, children: Iterator[ast.AST], block: SourceBlock) -> None:
        stack = [(top, children)]
        while stack:
            parent, children = stack[-1]
            node = next(children, None)
            if node is None:
                stack.pop()
            elif not isinstance(node, ast.expr_context):
                self._names.add(node, parent, block)
                stack.append((node, _visitor(type(node).__name__)(self, node)))

    def _branching(self, node: ast.AST) -> Iterator[ast.AST]:
        self._branches += 1
        yield from ast.iter_child_nodes(node)
        self._branches -= 1

    def _bind(self, name: str, meanings: Meanings | None = None) -> None:
        meanings = {None: None} if meanings is None else meanings
        variable = self._variable(name)
        replaces = not self._branches and variable.scope is self._scope
        variable.now = meanings if replaces else _merge(variable.now, meanings)
        variable.ever = _merge(variable.ever, meanings)
        self._names.bound[name].update(meanings)

    def _variable(self, name: str) -> Variable:
        owner = self._scope.borrowed.get(name, self._scope)
        if name not in owner.variables:
            owner.variables[name] = Variable(owner)
        return owner.variables[name]

    def _look_up(self, node: ast.Name) -> Meanings:
        scope: NameScope | None = self._scope.borrowed.get(node.id, self._scope)
        runs_later = scope is not self._scope
        while scope:
            visible = scope.kind != "class" or scope is self._scope
            if visible and (variable := scope.variables.get(node.id)):
                return variable.ever if runs_later else variable.now
            if scope.kind == "function" and not runs_later:
                runs_later = True
                self._outer_uses.append(node)
            scope = scope.parent
        if path := _CUSTOMARY.get(node.id):
            return {path: Meaning(path)}
        return {
            (path := f"{star.path}.{node.id}"): Meaning(path, star, how="star")
            for star in self._stars.values()
            if catalog.has_row(f"{star.path}.{node.id}") and not hasattr(builtins, node.id)
        }

    def _visit_Name(self, node: ast.Name) -> Iterator[ast.AST]:
        if isinstance(node.ctx, ast.Load):
            if any(meanings := self._look_up(node)):
                self._names.uses[node] = meanings
        elif isinstance(node.ctx, ast.Store):
            self._bind(node.id, self._assigned(node))
        else:
            self._bind(node.id, {})
        return iter(())

    def _assigned(self, target: ast.Name) -> Meanings | None:
        statement = self._names.parents[target]
        if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.NamedExpr):
            return None
        value = statement.value
        if value is None or (isinstance(value, ast.Constant) and value.value is None):
            # `jax = None` marks a missing library; no attribute of it is ever reached.
            return {}
        how: Literal["assignment", "partial", "call"] = "assignment"
        if isinstance(value, ast.Call):
            function, _ = self._names.callee(value)
            how = "call" if function is value.func else "partial"
            value = function
        found: Meanings = {}
        for meaning in self._names.meanings(value):
            if meaning.how == "call" or meaning.path.count(".") > _LONGEST_PATH:
                return None
            path = f"{meaning.path}()" if how == "call" else meaning.path
            kept: Any = "partial" if (meaning.how, how) == ("partial", "assignment") else how
            found[path] = replace(meaning, path=path, how=kept)
        return found if found and self._names.is_certain(value) else found | {None: None}

    def _visit_Assign(self, node: ast.Assign) -> Iterator[ast.AST]:
        return iter([node.value, *node.targets])

    def _visit_AnnAssign(self, node: ast.AnnAssign) -> Iterator[ast.AST]:
        return filter(None, [node.annotation, node.value, node.target])

    def _visit_For(self, node: ast.For | ast.AsyncFor) -> Iterator[ast.AST]:
        yield node.iter
        self._branches += 1
        yield from [node.target, *node.body, *node.orelse]
        self._branches -= 1

    _visit_AsyncFor = _visit_For

    def _visit_NamedExpr(self, node: ast.NamedExpr) -> Iterator[ast.AST]:
        yield node.value
        inner = self._scope
        while self._scope.kind == "comprehension" and self._scope.parent:
            self._scope = self._scope.parent
        yield node.target
        self._scope = inner

    def _visit_Import(self, node: ImportStatement) -> Iterator[ast.AST]:
        for alias in node.names:
            yield alias
            found = Import(node, alias, self._names.blocks[node], self._scope, self._branches > 0)
            self._names.imports.append(found)
            if alias.name == "*":
                self._stars[found.path] = found
                continue
            variable = self._variable(found.name)
            variable.imports.append(found)
            path = found.name if found.binds_package else found.path
            self._bind(found.name, {path: Meaning(path, found, variable)})

    _visit_ImportFrom = _visit_Import

    def _visit_Global(self, node: ast.Global) -> Iterator[ast.AST]:
        if self._scope is not self._names.module:
            self._scope.borrowed |= dict.fromkeys(node.names, self._names.module)
        return iter(())

    def _visit_Nonlocal(self, node: ast.Nonlocal) -> Iterator[ast.AST]:
        for name in node.names:
            owner = self._scope.parent
            while owner and (owner.kind == "class" or name not in owner.variables):
                owner = owner.parent
            self._scope.borrowed[name] = owner or self._names.module
        return iter(())

    def _visit_FunctionDef(self, node: Function) -> Iterator[ast.AST]:
        yield from getattr(node, "decorator_list", ())
        yield from filter(None, [node.args, getattr(node, "returns", None)])
        outer, self._scope = self._scope, NameScope("function", self._scope)
        for parameter in ast.iter_child_nodes(node.args):
            if isinstance(parameter, ast.arg):
                self._bind(parameter.arg)
        # A function that binds globals goes first, so that the others see what it binds.
        if isinstance(node.body, list) and any(isinstance(s, ast.Global) for s in node.body):
            self._waiting.appendleft((node, self._scope))
        else:
            self._waiting.append((node, self._scope))
        self._scope = outer
        if not isinstance(node, ast.Lambda):
            self._bind(node.name)

    _visit_AsyncFunctionDef = _visit_Lambda = _visit_FunctionDef

    def _visit_ClassDef(self, node: ast.ClassDef) -> Iterator[ast.AST]:
        yield from [*node.decorator_list, *node.bases, *node.keywords]
        outer, self._scope = self._scope, NameScope("class", self._scope)
        yield from node.body
        self._scope = outer
        self._bind(node.name)

    def _visit_ListComp(self, node: Any) -> Iterator[ast.AST]:
        outer, inner = self._scope, NameScope("comprehension", self._scope)
        for generator in node.generators:
            yield generator.iter
            self._scope = inner
            yield from [generator.target, *generator.ifs]
        yield from [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        self._scope = outer

    _visit_SetComp = _visit_DictComp = _visit_GeneratorExp = _visit_ListComp

    def _visit_ExceptHandler(self, node: ast.AST) -> Iterator[ast.AST]:
        if name := getattr(node, "name", None) or getattr(node, "rest", None):
            self._bind(name)
        return ast.iter_child_nodes(node)

    _visit_MatchAs = _visit_MatchStar = _visit_MatchMapping = _visit_ExceptHandler

    def _visit_children(self, node: ast.AST) -> Iterator[ast.AST]:
        return ast.iter_child_nodes(node)


@cache
def _visitor(kind: str) -> Callable[[_Walk, Any], Iterator[ast.AST]]:
    default = _Walk._branching if kind in _BRANCHING else _Walk._visit_children
    return getattr(_Walk, f"_visit_{kind}", default)
