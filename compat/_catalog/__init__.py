"""The catalog: every removed name and changed behaviour. Imports no JAX."""

from .change import Callers, Change, Sign
from .removal import Form, Kind, Removal
from .table import CHANGE_TOPICS, CHANGES, REMOVALS, TOPICS, removals_of

__all__ = [
    "CHANGES",
    "CHANGE_TOPICS",
    "REMOVALS",
    "TOPICS",
    "Callers",
    "Change",
    "Form",
    "Kind",
    "Removal",
    "Sign",
    "removals_of",
]
