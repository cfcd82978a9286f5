"""`install`, the runner, and the patches that they apply. Imports no JAX by itself.

`patch.py` is the record, `registry.py` gathers and selects the records, `installation.py` applies
them through `patcher.py`, and `report.py` prints them. docs/patches.md says how to add one.
"""
