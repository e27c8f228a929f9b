"""An open message engine for collective communication: RTL, compiler, driver and simulators."""

from importlib import import_module
from typing import TYPE_CHECKING

from msgengine.sw.errors import Error, RunError, ToolError, UsageError

if TYPE_CHECKING:
    from msgengine.hw.abi.status import Status
    from msgengine.sw.cluster import Cluster, Result
    from msgengine.sw.driver import DeviceError, PeError
    from msgengine.sw.firmware import Firmware, compile_firmware
    from msgengine.sw.group import Group
    from msgengine.sw.job.execute import exec_job
    from msgengine.sw.job.result import JobResult
    from msgengine.sw.schedule import Schedule
    from msgengine.sw.verify.problems import Verdict
    from msgengine.sw.verify.verifier import verify
    from msgengine.sw.wqe import Subgraph

__version__ = "0.1.0"
__all__ = [
    "Cluster",
    "DeviceError",
    "Error",
    "Firmware",
    "Group",
    "JobResult",
    "PeError",
    "Result",
    "RunError",
    "Schedule",
    "Status",
    "Subgraph",
    "ToolError",
    "UsageError",
    "Verdict",
    "compile_firmware",
    "exec_job",
    "verify",
]

# Loaded on first use, so that importing any part of the package does not pay for numpy.
_HOMES = {
    "Cluster": "msgengine.sw.cluster",
    "DeviceError": "msgengine.sw.driver",
    "Firmware": "msgengine.sw.firmware",
    "compile_firmware": "msgengine.sw.firmware",
    "Group": "msgengine.sw.group",
    "PeError": "msgengine.sw.driver",
    "Schedule": "msgengine.sw.schedule",
    "JobResult": "msgengine.sw.job.result",
    "exec_job": "msgengine.sw.job.execute",
    "Verdict": "msgengine.sw.verify.problems",
    "verify": "msgengine.sw.verify.verifier",
    "Result": "msgengine.sw.cluster",
    "Status": "msgengine.hw.abi.status",
    "Subgraph": "msgengine.sw.wqe",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name in ("torch", "wqe"):
            return import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__():
        return [*__all__, "__version__"]
