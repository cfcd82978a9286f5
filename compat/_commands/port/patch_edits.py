"""Edits the expressions on which a patch had an effect, so that they keep their old results."""

import ast
from collections.abc import Iterable, Iterator

from ..._runtime.registry import PATCHES, PatchSelection
from ..scan_and_fix.scopes import Names
from ..scan_and_fix.text import Edit, SourceBlock, last_line
from . import replacements
from .facts import PatchUse
from .sources import Source

#: They only read the rows of a result, which plain JAX does too.
_ITERATING = (
    "list",
    "tuple",
    "zip",
    "enumerate",
    "iter",
    "next",
    "map",
    "sum",
    "sorted",
    "reversed",
)


def uses_in_text(source: Source, selection: PatchSelection) -> Iterator[PatchUse]:
    """Their lines are those of the script that a notebook runs as, like those of a run."""
    names = Names(source.old_blocks)
    for link in (link for root in names.uses for link in names.chain_from(root)):
        for path in names.paths(link):
            patch = replacements.BY_TEXT.get(path.removeprefix("jax.numpy."))
            if not (patch and "." in path and selection.includes(PATCHES[patch])):
                continue
            call, span = names.parents[link], None
            offset = source.lines_before(source.old_blocks.index(names.blocks[link]))
            if isinstance(call, ast.Call) and call.func is link:
                if any(each.arg in ("mode", "equal_nan") for each in call.keywords):
                    continue
                lines = call.lineno + offset, last_line(call) + offset
                span = *lines, call.col_offset, call.end_col_offset or 0
            yield PatchUse(patch, source.path, link.lineno + offset, span, "")


def edits_for(
    source: Source, uses: Iterable[PatchUse], module: str
) -> tuple[dict[SourceBlock, list[Edit]], set[PatchUse]]:
    """Also gives the uses that the edits deal with."""
    names = Names(source.old_blocks)
    edits: dict[SourceBlock, list[Edit]] = {block: [] for block in source.old_blocks}
    found: dict[tuple[ast.expr, str], list[PatchUse]] = {}
    for use in uses:
        if node := _node_of(source, names, use):
            found.setdefault((node, use.patch), []).append(use)
    done, edited = set[PatchUse](), set[ast.expr]()
    # From the outside in, which is the order of the texts that two edits add at one place.
    for node, patch in sorted(found, key=lambda pair: -len(ast.unparse(pair[0]))):
        block = names.blocks[node]
        new = None if node in edited else _edit(block, names, node, patch, module)
        if new is not None and not _is_in_f_string(names, node):
            edits[block] += new
            edited.add(node)
            done.update(found[node, patch])
    return {block: merged(each) for block, each in edits.items()}, done


def merged(edits: list[Edit]) -> list[Edit]:
    """With one edit for all that is inserted at a place: closing brackets, inner ones first."""
    texts: dict[int, list[str]] = {}
    for edit in (edit for edit in edits if edit.start == edit.end):
        is_closing = edit.text.startswith((")", ","))
        at = texts.setdefault(edit.start, [])
        at.insert(0 if is_closing else len(at), edit.text)
    replacing = [edit for edit in edits if edit.start != edit.end]
    return [*replacing, *(Edit(at, at, "".join(parts)) for at, parts in texts.items())]


def wrapped(block: SourceBlock, node: ast.expr, function: str) -> list[Edit]:
    start, end = block.start(node), block.end(node)
    return [Edit(start, start, f"{function}("), Edit(end, end, ")")]


def _node_of(source: Source, names: Names, use: PatchUse) -> ast.expr | None:
    if not use.span or None in use.span:
        return None
    _, last, first_column, last_column = use.span
    index, line = source.place_of(last)
    block = source.old_blocks[index]
    kinds = ast.Call, ast.Subscript, ast.BinOp, ast.Compare
    nodes = (node for kind in kinds for node in names.all(kind) if names.blocks[node] is block)  # type: ignore[arg-type]
    ending = [
        node for node in nodes if (node.end_lineno, node.end_col_offset) == (line, last_column)
    ]
    # Python puts the start of a call at the method's name, if that is on a later line.
    found = [node for node in ending if node.col_offset == first_column]
    found = found or [node for node in ending if isinstance(node, ast.Call)]
    return found[0] if found and line not in block.frozen_lines else None


def _is_in_f_string(names: Names, node: ast.AST) -> bool:
    while node in names.parents and not isinstance(node, ast.JoinedStr):
        node = names.parents[node]
    return isinstance(node, ast.JoinedStr)


def _edit(
    block: SourceBlock, names: Names, node: ast.expr, patch: str, module: str
) -> list[Edit] | None:
    if patch in replacements.OF_RESULTS:
        return _for_results(block, names, node, module)
    if not isinstance(node, ast.Call):
        return None
    function = node.func
    is_function = any(path.startswith("jax.") and "(" not in path for path in names.paths(function))
    name = function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")
    if any(isinstance(each, ast.Starred) for each in node.args) or not node.args:
        return None
    if patch in replacements.KEYWORDS and is_function:
        keyword = replacements.KEYWORDS[patch]
        if any(each.arg in (None, keyword.partition("=")[0]) for each in node.keywords):
            return None
        return [_last_argument(block, node, keyword)]
    new = replacements.CALLS.get(patch, "")
    is_plain = {k.arg for k in node.keywords} <= {"axis", "indices"} and len(node.args) <= 3
    if new.startswith(".") and name == new[1:] and is_plain:
        if is_function:
            return [block.replace(function, module + new)]
        is_method = patch in replacements.METHODS
        if (
            is_method
            and isinstance(function, ast.Attribute)
            and _is_bare(block, function.value, function)
        ):
            opening = block.data.index(b"(", block.end(function)) + 1
            start = block.start(node)
            return [
                Edit(start, start, f"{module}{replacements.METHODS[patch]}("),
                Edit(block.end(function.value), opening, ", "),
            ]
    elif new and is_function and name == "empty" and names.bound.get("jax", set()) <= {"jax"}:
        return [block.replace(function, new)]
    return None


def _last_argument(block: SourceBlock, call: ast.Call, text: str) -> Edit:
    end = block.end(call) - 1
    last = max(map(block.end, [*call.args, *call.keywords]))  # type: ignore[arg-type]
    code_after = b"".join(line.partition(b"#")[0] for line in block.data[last:end].splitlines())
    return Edit(end, end, f" {text}" if b"," in code_after else f", {text}")


def _is_bare(block: SourceBlock, first: ast.expr, whole: ast.expr) -> bool:
    """Whether the first part has no brackets of its own, which lie outside its node."""
    return block.start(first) == block.start(whole)


def _for_results(
    block: SourceBlock, names: Names, node: ast.expr, module: str
) -> list[Edit] | None:
    operands: list[ast.expr]
    match node:
        case ast.Subscript(value=value, slice=index, ctx=ast.Load()):
            if isinstance(index, ast.Tuple | ast.Slice) or not _is_bare(block, value, node):
                return None
            start, end = block.start(node), block.end(node)
            opening = block.data.index(b"[", block.end(value)) + 1
            return [
                Edit(start, start, f"{module}.row_of("),
                Edit(block.end(value), opening, ", "),
                Edit(end - 1, end, ")"),
            ]
        case ast.BinOp(left=left, right=right):
            operands = [left, right]
        case ast.Compare(left=left, comparators=others):
            operands = [left, *others]
        case ast.Call(func=ast.Name(id=name)) if name in _ITERATING:
            return None
        case ast.Call(args=args, keywords=keywords):
            operands = [getattr(x, "value") if isinstance(x, ast.Starred) else x for x in args]  # noqa: B009
            operands += [keyword.value for keyword in keywords]
        case _:
            return None
    skipped = ast.Constant | ast.Lambda | ast.GeneratorExp
    operands = [x for x in operands if not isinstance(x, skipped)]
    return [edit for x in operands for edit in wrapped(block, x, f"{module}.released")] or None
