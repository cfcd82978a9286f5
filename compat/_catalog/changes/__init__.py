"""The entries for changed behaviour, one module for each topic."""
