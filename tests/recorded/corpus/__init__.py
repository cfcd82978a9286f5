"""Old-style programs that run unchanged on real old releases (Python 3.9) and under compat."""

from . import (  # noqa: F401
    arrays,
    collectives,
    errors,
    gradients,
    named,
    pjits,
    pmaps,
    retracing,
    soft_pmaps,
    xmaps,
)
from .registry import PROGRAMS, encode

__all__ = ["PROGRAMS", "encode"]
