"""The helpers of a ported program. `port` copies the definitions that a program needs from here.

So these files import only Python, NumPy, JAX's public names and each other, and work on every
supported JAX by testing for features. Their comments are for the user who gets the copy. A
definition is copied if one that is needed mentions its name, so no local variable may have one.
"""
