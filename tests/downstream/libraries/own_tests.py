"""Compares two runs of a library's own tests, each written by `pytest --junitxml`.

python own_tests.py ON_THE_REAL_OLD_JAX.xml UNDER_THE_RUNNER.xml
"""

import sys
from xml.etree import ElementTree


def outcomes(file):
    """For each test, why it did not pass; empty if it did."""
    found = {}
    for case in ElementTree.parse(file).iterfind(".//testcase[@name]"):
        problems = [one for one in case if one.tag in ("failure", "error", "skipped")]
        reasons = (f"{one.tag}: {one.get('message', '')}".splitlines()[0] for one in problems)
        found[f"{case.get('classname')}.{case.get('name')}"] = "; ".join(reasons)
    return found


old, new = map(outcomes, sys.argv[1:])
wanted = [name for name in old if not old[name]]
lost = {name: reason for name in wanted if (reason := new.get(name, "not run"))}
for name, reason in lost.items():
    print(name, reason)
print(f"Of {len(old)} tests, {len(wanted)} pass there, and {len(wanted) - len(lost)} of them here.")
