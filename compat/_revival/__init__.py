"""`install` and the runner: removed names back at their old paths. Imports no JAX by itself."""

from .installation import install, load_ipython_extension, uninstall, unload_ipython_extension

__all__ = ["install", "load_ipython_extension", "uninstall", "unload_ipython_extension"]
