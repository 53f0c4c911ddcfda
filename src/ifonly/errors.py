"""Errors that a user can act on. The command line prints them without a traceback."""


class IfonlyError(Exception):
    """Something is wrong with the input or the set-up; the message says what."""


class NoDataError(IfonlyError):
    """The task's files are nowhere to be found, and could not be downloaded."""


class DamagedError(IfonlyError):
    """A file that ifonly stored cannot be read back."""
