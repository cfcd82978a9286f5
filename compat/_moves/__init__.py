"""The table of moves: every removed name, and what became of it. Imports no JAX."""

from .move import Form, Kind, Move
from .table import MOVES, TOPICS, moves_of

__all__ = ["MOVES", "TOPICS", "Form", "Kind", "Move", "moves_of"]
