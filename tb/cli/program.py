"""Runs a command-line program so that an error ends as a line or two and its exit status."""

import os
import signal
import sys

import typer

from msgengine.sw.errors import Error, ToolError, UsageError


def run_program(app: typer.Typer) -> None:
    """Run `app`. With MSGENGINE_DEBUG set, an error shows its traceback instead."""
    app.pretty_exceptions_enable = False
    try:
        app()
    except SystemExit as exit:
        # Typer and rich turn a closed pipe into status 1, which here means a wrong result.
        if isinstance(exit.__context__, BrokenPipeError):
            sys.exit(128 + signal.SIGPIPE)
        raise
    except Exception as error:
        if os.environ.get("MSGENGINE_DEBUG"):
            raise
        explained = explain(error)
        print(f"error: {explained}", file=sys.stderr)
        sys.exit(explained.exit_status)


def explain(error: BaseException) -> Error:
    if isinstance(error, Error):
        return error
    if isinstance(error, OSError) and error.filename:
        return UsageError(f"{error.filename}: {error.strerror}")
    return ToolError(
        f"{type(error).__name__}: {error}\n"
        "This is a fault in msgengine. Set MSGENGINE_DEBUG=1 for a traceback to report."
    )
