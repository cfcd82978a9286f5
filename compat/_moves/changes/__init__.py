"""The rows for changed behaviour, one module for each topic."""
