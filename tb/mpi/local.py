"""Starts MPICH jobs that stay on this machine, for the tests and the sign-off."""

import shutil
import sysconfig
from pathlib import Path

from msgengine.sw.errors import ToolError

SHARED_MEMORY = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
"""Processes of one host use shared memory. The network, which goes unused, is kept to loopback."""
TCP = {**SHARED_MEMORY, "MPIR_CVAR_NOLOCAL": "1"}
"""Treats each process as if it were on a host of its own."""


def launcher(processes: int) -> list[str]:
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts"))
    if not mpiexec:
        raise ToolError("this needs MPICH's mpiexec; install it with: pip install mpi4py mpich")
    return [mpiexec, "-launcher", "fork", "-localhost", "127.0.0.1", "-n", str(processes)]


def loopback_bytes() -> int:
    """All that the loopback interface has carried."""
    lines = (line.partition(":") for line in Path("/proc/net/dev").read_text().splitlines())
    return next(int(counts.split()[0]) for name, _, counts in lines if name.strip() == "lo")
