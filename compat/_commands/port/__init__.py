"""Rewrites a program for plain JAX, and checks the result against a run under the runner."""
