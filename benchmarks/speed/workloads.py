"""For the sets of workloads. Each returns the function of a row, the rows and a shared argument.

Old JAX runs these too, so they use nothing that 0.2.12 lacks.
"""

import numpy as np


def new_set():
    """A dict of workloads by title, and a decorator that adds one."""
    workloads = {}
    return workloads, lambda title: lambda make: workloads.setdefault(title, make)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def skewed_counts(rows, most):
    """Most rows are short, and a few are long."""
    return (most * np.random.default_rng(0).random(rows) ** 3).astype(np.int32) + 1
