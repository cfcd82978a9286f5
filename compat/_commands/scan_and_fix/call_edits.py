"""Edits to the arguments of a call. Each gives None where it could change the meaning."""

import ast
import re
from collections.abc import Sequence

from .text import Edit, SourceBlock

_COMMENT = rb"#[^\r\n]*"
# An argument's own parentheses lie outside its node.
_TO_NEXT_ARGUMENT = re.compile(rb"(?:[\s)\\]|%b)*,(?:[\s\\]|%b)*" % (_COMMENT, _COMMENT))
_NAME_AND_EQUALS = re.compile(rb"\w+[ \t]*=[ \t]*")
_COMMA = re.compile(rb"[ \t]*,[ \t]*")


def rename(block: SourceBlock, keyword: ast.keyword, name: str) -> list[Edit]:
    start = block.start(keyword)
    return [Edit(start, start + len(keyword.arg or ""), name)]


def delete(block: SourceBlock, keyword: ast.keyword) -> list[Edit] | None:
    """Only a literal is deleted: anything else might have an effect, or be needed elsewhere."""
    is_literal = not any(isinstance(node, ast.Name) for node in ast.walk(keyword))
    if not is_literal or keyword.lineno != keyword.end_lineno:
        return None
    start, end = block.start(keyword), block.end(keyword)
    before = block.data[block.line_start(keyword.lineno) : start]
    if comma := _COMMA.match(block.data, end):
        end = comma.end()
    elif before.rstrip().endswith(b","):
        start -= len(before) - len(before.rstrip()) + 1
    if not before.strip() and block.trailer(keyword) in (b"", b","):
        start, end = block.line_start(keyword.lineno), block.line_start(keyword.lineno + 1)
    return [Edit(start, end, "")]


def name_arguments(
    block: SourceBlock, call: ast.Call, first: int, names: Sequence[str]
) -> list[Edit] | None:
    """Pass the positional arguments from index `first` on by these names."""
    if len(call.args) > first + len(names):
        return None
    edits = []
    for before, name in zip(call.args[first - 1 : -1], names):
        gap = _TO_NEXT_ARGUMENT.match(block.data, block.end(before))
        if gap is None:
            return None
        edits.append(Edit(gap.end(), gap.end(), f"{name}="))
    return edits


def unname_arguments(block: SourceBlock, call: ast.Call, names: Sequence[str]) -> list[Edit] | None:
    """Pass these parameters by position, which they must already stand in."""
    given = [keyword for keyword in call.keywords if keyword.arg in names]
    first = len(call.args)
    in_place = list(names[first : first + len(given)])
    if [keyword.arg for keyword in call.keywords[: len(given)]] != in_place or not in_place:
        return None
    found = [_NAME_AND_EQUALS.match(block.data, block.start(keyword)) for keyword in given]
    return [Edit(*name.span(), "") for name in found if name] if all(found) else None
