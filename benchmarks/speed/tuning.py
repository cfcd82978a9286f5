"""`rows`, on the work that the choice of the block was tuned on. Quote no figure from it."""

import rows
from tuning_set import WORKLOADS

DEVICES = rows.DEVICES


def measure():
    return rows.measure(WORKLOADS)
