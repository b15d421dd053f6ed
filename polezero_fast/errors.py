"""The one root exception."""


class PolezeroError(ValueError):
    """Bad input or settings. The message names the file, the cause and the remedy."""
