"""Our resolution of names, held against libcst's."""

import ast

import libcst
from libcst import metadata

from compat._commands.scan_and_fix.scopes import Names
from compat._commands.scan_and_fix.text import SourceBlock

PROGRAM = """
import a.b, c.d as e
from f.g import h, i as j

a.b.x, e.x, h, j.x

def plain(p=h, *q: e.T, j=j) -> a.T:
    return h, j, q, lambda h, k=h: (h, e)

def inner():
    from k import a
    def nested():
        return a.x, e
    def shadow():
        a = 1
        def deeper():
            nonlocal a
            return a
    def outermost():
        global a
        return a.y

@h.decorate
class C(e.Base, meta=j):
    from m import h
    y = h.x
    def method(self):
        return h.x

def others():
    [e for e in a.items if e], {h: j for h in ()}, e
    for j in ():
        j.x
    try:
        pass
    except a.Error as h:
        h.x
"""


def by_libcst():
    wrapper = metadata.MetadataWrapper(libcst.parse_module(PROGRAM))
    positions = wrapper.resolve(metadata.PositionProvider)
    scopes = set(wrapper.resolve(metadata.ScopeProvider).values())
    names = wrapper.resolve(metadata.QualifiedNameProvider)
    found = {}
    for access in (access for scope in scopes for access in scope.accesses):
        start = positions[access.node].start
        for name in names[access.node]():
            if name.source is metadata.QualifiedNameSource.IMPORT:
                found[start.line, start.column] = name.name
    return found


def test_names_resolve_as_in_libcst():
    names = Names([SourceBlock(PROGRAM)])
    ours = {
        (node.lineno, node.col_offset): path
        for node in names.all(ast.Name)
        for path in names.paths(node)
    }
    theirs = by_libcst()
    assert len(ours) > 15
    assert ours.keys() == theirs.keys()
    # For `a.b.x`, libcst names the imported `a.b` where we name the variable `a`.
    assert all(f"{theirs[place]}.".startswith(f"{path}.") for place, path in ours.items())
