"""The shape and timing of a simulated cluster."""

from dataclasses import dataclass

from msgengine.hw.config import FULL
from msgengine.sw.checks import whole_number

MAX_RANKS = 256


@dataclass(frozen=True)
class Topology:
    """One chip a rank, all in one rack. Any NIC reaches any other.

    The clock and the line rate are published figures. All other timing is assumed.
    """

    ranks: int
    engines: int = FULL.engines
    nics: int = FULL.nics

    clock_ghz: float = 1.9
    hbm_latency_ns: float = 300
    sram_latency_ns: float = 60
    posted_write_ns: float = 40
    line_rate_gb_per_s: float = 100
    packet_payload_bytes: int = 4096
    packet_overhead_bytes: int = 82
    ack_bytes: int = 86
    packets_per_ack: int = 16
    nic_pipeline_ns: float = 150
    path_ns: float = 500

    def __post_init__(self) -> None:
        for name, most in (("ranks", MAX_RANKS), ("engines", FULL.engines), ("nics", FULL.nics)):
            object.__setattr__(self, name, whole_number(name, getattr(self, name), 1, most))

    @classmethod
    def small(cls, ranks: int) -> "Topology":
        """Few blocks and short latencies, so that cocotb runs it quickly."""
        return cls(
            ranks,
            engines=1,
            nics=2,
            hbm_latency_ns=8,
            sram_latency_ns=4,
            posted_write_ns=2,
            nic_pipeline_ns=4,
            path_ns=10,
        )

    def cycles(self, nanoseconds: float) -> int:
        """A latency in whole cycles, at least one."""
        return max(1, round(nanoseconds * self.clock_ghz))

    @property
    def payload_gb_per_s(self) -> float:
        """The most payload that one rank's NICs can send, after each packet's overhead."""
        on_the_wire = self.packet_payload_bytes + self.packet_overhead_bytes
        return self.nics * self.line_rate_gb_per_s * self.packet_payload_bytes / on_the_wire
