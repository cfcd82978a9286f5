"""Writes the source of a map's equal in plain JAX."""

from .porting import NoPlainForm, Port, running_ports, write_port

__all__ = ["NoPlainForm", "Port", "running_ports", "write_port"]
