"""Modules that old code used without importing them, because its libraries imported them.

JAX, Optax, Haiku, Ray, smart_open or TensorFlow of 2021 loaded each, and today's JAX does not.
"""

from .removal import each

# A package comes before its modules, so that `fix` ends up importing the deepest.
_MODULES = """
    concurrent.futures
    http.cookiejar http.cookies
    importlib.metadata importlib.resources
    jax.flatten_util
    logging.handlers
    multiprocessing.connection multiprocessing.dummy multiprocessing.pool
    unittest.mock
    urllib.request
    xml.dom xml.dom.minidom xml.etree xml.etree.ElementTree xml.sax xml.sax.saxutils
"""

ENTRIES = each("{}", _MODULES, kind="module", advice="import it")
