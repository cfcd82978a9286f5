"""Runs a program, and writes a checked port of each map that it makes."""
