"""The table of moves: every removed name, and what became of it. Imports no JAX."""

from .move import Kind, Move
from .table import MOVES, TOPICS

__all__ = ["MOVES", "TOPICS", "Kind", "Move"]
