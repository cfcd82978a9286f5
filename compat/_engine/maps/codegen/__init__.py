"""Writes the source of a map's equal in plain JAX: a call of the helpers in `plain/`."""
