"""The catalog: every removed name and changed behaviour. Imports no JAX."""

from .change import Callers, Change, Sign
from .move import Form, Kind, Move
from .table import CHANGE_TOPICS, CHANGES, MOVES, TOPICS, moves_of

__all__ = [
    "CHANGES",
    "CHANGE_TOPICS",
    "MOVES",
    "TOPICS",
    "Callers",
    "Change",
    "Form",
    "Kind",
    "Move",
    "Sign",
    "moves_of",
]
