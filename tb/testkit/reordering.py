"""Memory that uses AXI's freedom to answer different IDs in any order."""

from msgengine.tb.simulators.axi_memory import AxiMemory
from msgengine.tb.testkit.streams import Source


def reorder_ids(*ports: AxiMemory) -> None:
    """Let waiting read beats and write responses overtake those of other IDs, even in a burst."""
    for port in ports:
        for channel in port.channels.values():
            if isinstance(channel, Source):
                channel.reorder_by = "id"
