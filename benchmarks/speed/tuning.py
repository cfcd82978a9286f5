"""`rows`, on the work that the choice of the block was tuned on. Quote no figure from it."""

import rows
import tuning_algorithms
import tuning_applications
import tuning_fields
import tuning_set

DEVICES = rows.DEVICES


def measure():
    parts = tuning_set, tuning_algorithms, tuning_applications, tuning_fields
    return rows.measure({title: make for part in parts for title, make in part.WORKLOADS.items()})
