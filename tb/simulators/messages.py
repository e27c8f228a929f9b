"""What a cocotb simulation and its client exchange beyond the calls of `sw.device`."""

from dataclasses import dataclass

from msgengine.sw.topology import Topology
from msgengine.tb.simulators.pinout import Pinout


@dataclass(frozen=True)
class Start:
    """The first message to the cocotb process."""

    topology: Topology
    seed: int
    pinouts: dict[str, Pinout]


@dataclass(frozen=True)
class Failure:
    """The last message from a cocotb process that cannot go on."""

    cycle: int
    cause: str
    is_fault_of_run: bool
    """The design or what it was given is at fault, and not the simulator."""


SOCKET_VARIABLE = "MSGENGINE_SOCKET"
"""Tells the cocotb process which of its file descriptors leads to its parent."""
