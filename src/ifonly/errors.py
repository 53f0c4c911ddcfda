"""The errors that a user can act on. The command line prints them without a traceback."""

import errno
import os
import re


class IfonlyError(Exception):
    """Something is wrong with the input or the set-up; the message says what."""


class NoDataError(IfonlyError):
    """The task's files are nowhere to be found, and could not be downloaded."""


class DamagedError(IfonlyError):
    """A file that ifonly stored cannot be read back."""


class InputWarning(UserWarning):
    """Part of an input was skipped or looks wrong, and the rest was read."""


_DISK_FULL = "The disk is full. Free some space, and run the same command again."
_READ_ONLY = "A folder cannot be written or read. Change its permissions, or choose another one."
_REMEDIES = {
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT, errno.EFBIG], _DISK_FULL),
    **dict.fromkeys([errno.EROFS, errno.EACCES, errno.EPERM], _READ_ONLY),
}
NO_MEMORY = "Close other programs, or try a smaller batch_size or backbone, and run the same command again."


def remedy(error: str) -> str | None:
    """Return advice for a full disk, a denied permission or a lack of memory, and None for other errors.

    It matches the error's text, because libraries wrap these errors in their own types.
    """
    for number, advice in _REMEDIES.items():
        if os.strerror(number) in error:
            return advice
    if re.search("MemoryError|can't allocate memory|out of memory", error):
        return f"The memory ran out. {NO_MEMORY}"
    return None


def explained(error: Exception) -> str | None:
    """Return one message for the user, or None if the error is a bug."""
    if isinstance(error, IfonlyError):
        return str(error)
    cause = str(error) or type(error).__name__
    if advice := remedy(cause):
        return f"{advice} The cause: {cause}"
    return cause if isinstance(error, OSError) else None
