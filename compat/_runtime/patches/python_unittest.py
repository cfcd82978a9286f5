"""Python's `unittest`."""

from unittest import TestCase

from ..patcher import Patcher

_ALIASES = {
    "assert_": "assertTrue",
    "assertEquals": "assertEqual",
    "assertNotEquals": "assertNotEqual",
    "assertAlmostEquals": "assertAlmostEqual",
    "assertRegexpMatches": "assertRegex",
    "assertRaisesRegexp": "assertRaisesRegex",
}


def assertion_aliases(patcher: Patcher) -> None:
    for alias, name in _ALIASES.items():
        patcher.set(TestCase, alias, patcher.recording(getattr(TestCase, name)))
