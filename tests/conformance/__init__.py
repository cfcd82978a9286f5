"""Runs JAX's own old tests of devices and sharding against compat."""
