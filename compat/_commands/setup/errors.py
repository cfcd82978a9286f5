"""The one error of this part."""


class SetupError(Exception):
    """No environment can be made. The message names the file or the package at fault."""
