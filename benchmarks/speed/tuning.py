"""`rows`, on the work that the choice of the block was tuned on. Quote no figure from it."""

import rows
import tuning_algorithms
import tuning_set

DEVICES = rows.DEVICES


def measure():
    return rows.measure(tuning_set.WORKLOADS | tuning_algorithms.WORKLOADS)
