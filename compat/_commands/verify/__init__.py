"""Runs a program on the real old JAX and under the runner, and compares its calls."""
