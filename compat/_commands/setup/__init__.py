"""Reads what a repository needs, and makes an environment for it. Imports no JAX."""
