"""Chooses how many rows to vectorise together."""

from .flow import Flow
from .plan import Plan
from .position import Position


def choose_blocks(at: Position, flow: Flow, device: object) -> Plan:
    return at.plan
