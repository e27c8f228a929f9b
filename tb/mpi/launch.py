"""Tells whether this process is one of an MPI job, without loading MPI."""

import os
import stat
import sys
from pathlib import Path

from msgengine.sw.errors import UsageError

SWITCH = "MSGENGINE_MPI"


def joins_a_job() -> bool:
    """Only what the launcher itself has started does. Their children just inherit its variables."""
    if choice := os.environ.get(SWITCH):
        if choice not in ("0", "1"):
            raise UsageError(f"{SWITCH} must be 0 or 1, not {choice!r}")
        return choice == "1"
    if not (variable := _size_variable()):
        return False
    if _parent_has(variable):
        print(
            "note: this runs alone, as it was not mpiexec itself that started it; "
            f"set {SWITCH}=1 to share the ranks with the job's other processes, or 0 for silence",
            file=sys.stderr,
        )
        return False
    return True


def launched_count() -> int | None:
    """How many processes the launcher has started, if it says so and they are several."""
    variable = _size_variable()
    return int(os.environ[variable]) if variable else None


def _size_variable() -> str | None:
    """It counts only beside a way to reach the launcher."""
    reachable = {
        "PMI_SIZE": _is_socket(os.environ.get("PMI_FD", "")),  # MPICH, its kin, and Slurm's pmi2
        "OMPI_COMM_WORLD_SIZE": "PMIX_NAMESPACE" in os.environ,
    }
    for variable in filter(reachable.__getitem__, reachable):
        size = os.environ.get(variable, "")
        if size.isdecimal() and int(size) > 1:
            return variable
    return None


def _is_socket(descriptor: str) -> bool:
    try:
        return stat.S_ISSOCK(os.fstat(int(descriptor)).st_mode)
    except (OSError, ValueError, OverflowError):
        return False


def _parent_has(variable: str) -> bool:
    try:
        inherited = Path(f"/proc/{os.getppid()}/environ").read_bytes().split(b"\0")
    except OSError:  # a launcher's daemon, which belongs to another user
        return False
    return os.fsencode(f"{variable}={os.environ[variable]}") in inherited
