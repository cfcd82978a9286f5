"""`scan` and `fix`: read source as text, never run it, and import no JAX."""
