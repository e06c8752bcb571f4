"""The failures that reach users as a message, with no traceback."""


class TokenstudyError(Exception):
    """A gate, step or verification failed."""

    exit_status = 1


class InputError(TokenstudyError):
    """Bad input. The message names the file, the place and the remedy."""

    exit_status = 2


class UnreachableError(TokenstudyError):
    """A hub did not answer. This says nothing about whether the source has changed."""


class DamagedError(TokenstudyError):
    """An artefact's files no longer match their recorded hashes."""
