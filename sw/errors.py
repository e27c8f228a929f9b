"""The errors that reach users, each with the exit status that the command line gives it."""

from typing import ClassVar


class Error(Exception):
    """Base of every deliberate error. Its message names the place, the cause and the cure."""

    exit_status: ClassVar[int] = 1


class RunError(Error):
    """What was checked is wrong: a mismatch, a rejected WQE, a deadlock."""

    exit_status = 1


class UsageError(Error):
    """A bad argument or unreadable input."""

    exit_status = 2


class ToolError(Error):
    """A simulator or another tool is missing, or failed."""

    exit_status = 3
