"""What benches are written with. docs/benches.md is the guide."""

from msgengine.tb.testkit.case import case, host_case
from msgengine.tb.testkit.monitors import AxiMonitor, ChannelMonitor
from msgengine.tb.testkit.run import HostRun, Run
from msgengine.tb.testkit.stalls import pauses, stall_axi
from msgengine.tb.testkit.streams import Sink, Source

__all__ = [
    "AxiMonitor",
    "ChannelMonitor",
    "HostRun",
    "Run",
    "Sink",
    "Source",
    "case",
    "host_case",
    "pauses",
    "stall_axi",
]
