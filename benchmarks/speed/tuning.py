"""`rows`, on the work that the choice of the block was tuned on. Quote no figure from it."""

from importlib import import_module

import rows

DEVICES = rows.DEVICES
PARTS = "set", "algorithms", "applications", "fields", "models"


def measure():
    for part in PARTS:
        yield from rows.measure(import_module(f"tuning_{part}").WORKLOADS)
