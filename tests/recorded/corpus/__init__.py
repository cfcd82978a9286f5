"""Old-style programs that run unchanged on real old releases (Python 3.9) and under compat."""

from . import arrays, collectives, errors, gradients, named, pjits, soft_pmaps, xmaps  # noqa: F401
from .registry import PROGRAMS, encode

__all__ = ["PROGRAMS", "encode"]
