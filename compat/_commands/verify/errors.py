"""The error that ends `verify` with exit code 2."""


class VerifyError(Exception):
    """The message names the cause, in words for the user."""
