"""Code that already copes with a name's absence, and so must stay as it is.

That is a branch which today's JAX does not take, beside one that works: `try` with a fallback,
or `if` on `hasattr` or on the version.
"""

import ast
from collections.abc import Iterable, Iterator, Sequence

from . import catalog
from .scopes import Import, Names

_ABSENCE = {"ImportError", "ModuleNotFoundError", "AttributeError"}
_ANYTHING = {"Exception", "BaseException"}
_VERSION_PATHS = ("jax.__version", "jax.version.")


def probed_paths(call: ast.AST, names: Names) -> list[str]:
    """What `hasattr(module, "name")` or `getattr(module, "name", ...)` asks for."""
    match call:
        case ast.Call(
            func=ast.Name(id="hasattr" | "getattr" as function),
            args=[owner, ast.Constant(value=str(name)), *_],
        ) if function not in names.bound:
            return [f"{path}.{name}" for path in names.paths(owner) if _is_tracked(path)]
    return []


def guarded_nodes(names: Names) -> set[ast.AST]:
    return _Guards(names).find()


def _is_tracked(path: str) -> bool:
    return path.partition(".")[0] in catalog.LIBRARIES and "(" not in path


def _walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        yield from ast.walk(node)


class _Guards:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._imports: dict[ast.AST, Import] = {found.alias: found for found in names.imports}
        self._guarded: set[ast.AST] = set()

    def find(self) -> set[ast.AST]:
        for statement in self._names.all(ast.Try):
            self._check_try(statement)
        for fork in self._names.all(ast.If):
            self._check_fork(fork.test, fork.body, fork.orelse)
        for choice in self._names.all(ast.IfExp):
            self._check_fork(choice.test, [choice.body], [choice.orelse])
        for chain in self._names.all(ast.BoolOp):
            self._check_short_circuit(chain)
        for call in self._names.all(ast.Call):
            self._check_default(call)
        return self._guarded

    def _guard(self, nodes: Iterable[ast.AST]) -> None:
        self._guarded.update(_walk(node for node in nodes if node not in self._guarded))

    def _check_try(self, statement: ast.Try) -> None:
        only_binds = all(
            isinstance(line, ast.Import | ast.ImportFrom)
            or (isinstance(line, ast.Assign) and not isinstance(line.value, ast.Call))
            for line in statement.body
        )
        for handler in statement.handlers:
            caught = _ANYTHING
            if handler.type:
                caught = {n.id for n in ast.walk(handler.type) if isinstance(n, ast.Name)}
            if caught & _ABSENCE or (caught & _ANYTHING and only_binds):
                if self._stands_in_for(handler.body, statement.body):
                    self._guard(statement.body)
                elif self._stands_in_for(statement.body, handler.body):
                    self._guard(handler.body)

    def _stands_in_for(self, working: Iterable[ast.AST], old: Iterable[ast.AST]) -> bool:
        """Whether `working` uses the same library as `old`, and supplies the names it imports."""
        gone = [(node, path) for node, path in self._paths(old) if self._is_gone(node, path)]
        offered = list(self._paths(working)) if gone else []
        if any(self._is_gone(node, path) for node, path in offered):
            return False
        libraries = {path.partition(".")[0] for _, path in offered if "." in path}
        supplied = set(self._supplied(working)) if libraries else set()
        return bool(gone) and all(
            path.partition(".")[0] in libraries
            and (node not in self._imports or self._imports[node].name in supplied)
            for node, path in gone
        )

    def _is_gone(self, node: ast.AST, path: str) -> bool:
        found = self._imports.get(node)
        config_module = found and isinstance(found.statement, ast.Import) and path == catalog.CONFIG
        return bool(config_module) or catalog.is_gone(path)

    def _paths(self, nodes: Iterable[ast.AST]) -> Iterator[tuple[ast.AST, str]]:
        for node in _walk(nodes):
            paths = []
            if node in self._imports:
                paths = [self._imports[node].path]
            elif isinstance(node, ast.Name) and node in self._names.uses:
                paths = self._names.paths(self._names.chain_from(node)[-1])
            yield from ((node, path) for path in paths if _is_tracked(path))

    def _supplied(self, nodes: Iterable[ast.AST]) -> Iterator[str]:
        for node in _walk(nodes):
            if node in self._imports:
                yield self._imports[node].name
            elif isinstance(node, ast.Assign) and not isinstance(node.value, ast.Constant):
                yield from (target.id for target in node.targets if isinstance(target, ast.Name))

    def _check_fork(
        self, test: ast.expr, body: Sequence[ast.AST], orelse: Sequence[ast.AST]
    ) -> None:
        today = self._today(test)
        if today is None:
            return
        taken, retired = (body, orelse) if today else (orelse, body)
        if taken:
            copes = not isinstance(taken[-1], ast.Raise)
        else:  # after a `return`, the rest of the function is the other branch
            copes = not retired or isinstance(retired[-1], ast.Return)
        if copes or self._mentions_version(test):
            self._guard(retired)
            self._guard(node for node in ast.walk(test) if probed_paths(node, self._names))

    def _check_short_circuit(self, chain: ast.BoolOp) -> None:
        """`hasattr(jax, "pxla") and isinstance(x, jax.pxla.ShardedDeviceArray)`."""
        ends_the_chain = isinstance(chain.op, ast.Or)  # True ends an `or`, and False an `and`
        for index, operand in enumerate(chain.values):
            if self._today(operand) is ends_the_chain:
                if any(catalog.is_gone(path) for _, path in self._paths(chain.values[index + 1 :])):
                    self._guard(chain.values[index:])
                return

    def _check_default(self, call: ast.Call) -> None:
        """`getattr(jax, "tree_map", jax.tree_util.tree_map)`, and the same with `or`."""
        paths = probed_paths(call, self._names)
        if not paths or len(call.args) < 3 or catalog.is_gone(paths[0].rpartition(".")[0]):
            return
        fallbacks = call.args[2:]
        choice = self._names.parents[call]
        if isinstance(choice, ast.BoolOp) and isinstance(choice.op, ast.Or):
            fallbacks += choice.values[choice.values.index(call) + 1 :]
        offered = [path for _, path in self._paths(fallbacks)]
        if offered and not any(map(catalog.is_gone, offered)):
            self._guard([call])

    def _today(self, test: ast.expr) -> bool | None:
        """The value of a test of features or versions on the newest JAX; None if unknown."""
        negated = False
        while isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            test, negated = test.operand, not negated
        value = None
        match test:
            case ast.BoolOp(op=operator, values=operands):
                decisive = isinstance(operator, ast.Or)
                values = set(map(self._today, operands))
                if decisive in values:
                    value = decisive
                elif None not in values:
                    value = not decisive
            case ast.Compare(
                left=left,
                ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() as order],
                comparators=[right],
            ) if self._mentions_version(left) != self._mentions_version(right):
                # Today's version is greater than any that old code names.
                greater_side = left if isinstance(order, ast.Gt | ast.GtE) else right
                value = self._mentions_version(greater_side)
            case ast.Call(func=ast.Name(id="hasattr")) if paths := probed_paths(test, self._names):
                # In a removed module, the answer depends on what stands in for it.
                if not catalog.is_gone(paths[0].rpartition(".")[0]):
                    value = not catalog.is_gone(paths[0])
        return not value if negated and value is not None else value

    def _mentions_version(self, node: ast.expr) -> bool:
        return any(path.startswith(_VERSION_PATHS) for _, path in self._paths([node]))
