"""The shape and timing of a simulated cluster. docs/topology.md describes each field."""

import numbers
from dataclasses import dataclass, fields
from typing import Any

from msgengine.hw.abi.posted import Target
from msgengine.hw.config import FULL
from msgengine.sw.checks import whole_number
from msgengine.sw.errors import UsageError
from msgengine.sw.names import quoted

MAX_RANKS = 256

_A_SIXTH: Any = None
_WHOLE_RANGES = {
    "ranks": (1, MAX_RANKS),
    "rack_size": (1, MAX_RANKS),
    "engines": (1, FULL.engines),
    "nics": (1, FULL.nics),
    "scale_out_nics": (0, FULL.nics),
    "packet_payload_bytes": (64, 1 << 20),
    "packet_overhead_bytes": (0, 1 << 16),
    "ack_bytes": (0, 1 << 16),
    "packets_per_ack": (1, 1 << 16),
}
_RANGES_BY_UNIT = {
    "_ghz": (0.001, 100),
    "_ns": (0, 10**7),
    "_gb_per_s": (0.001, 10**6),
    "_tb_per_s": (0.001, 1000),
}


@dataclass(frozen=True)
class Topology:
    """One chip a rank. Ranks fill racks in order, so only the last rack may be partly full.

    A chip's first NICs are on its rack's scale-up network. Its last `scale_out_nics` are on the
    scale-out network, which joins all ranks and is slower to cross.
    """

    ranks: int
    engines: int = FULL.engines
    nics: int = FULL.nics
    scale_out_nics: int = _A_SIXTH
    """A sixth of `nics`, rounded down, unless it is given."""
    rack_size: int = 16

    clock_ghz: float = 1.9
    hbm_latency_ns: float = 300
    sram_latency_ns: float = 60
    hbm_tb_per_s: float = 6.1
    sram_tb_per_s: float = 11.4
    bandwidth_limits: bool = True
    """Whether the two rates above hold. If not, each port still moves one beat a cycle at most."""
    posted_write_ns: float = 40
    ring_read_ns: float = 800
    line_rate_gb_per_s: float = 100
    packet_payload_bytes: int = 4096
    packet_overhead_bytes: int = 82
    ack_bytes: int = 86
    packets_per_ack: int = 16
    nic_pipeline_ns: float = 150
    path_ns: float = 500
    cross_rack_path_ns: float = 2000

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name == "scale_out_nics" and value is _A_SIXTH:
                value = self.nics // 6
            object.__setattr__(self, field.name, checked_field(field.name, value))
        if self.scale_out_nics > self.nics:
            raise UsageError(
                f"scale_out_nics is {self.scale_out_nics}, but a rank has only {self.nics} NICs"
            )
        if self.ranks > self.rack_size and not self.scale_out_nics:
            raise UsageError(
                f"{self.ranks} ranks fill {len(self.racks)} racks of {self.rack_size}, but "
                "scale_out_nics is 0, so nothing joins them; raise it, or rack_size"
            )

    @classmethod
    def small(cls, ranks: int) -> "Topology":
        """One rack, few blocks and short latencies, so that cocotb runs it quickly."""
        return cls(
            ranks,
            engines=1,
            nics=2,
            rack_size=MAX_RANKS,
            hbm_latency_ns=8,
            sram_latency_ns=4,
            bandwidth_limits=False,
            posted_write_ns=2,
            ring_read_ns=20,
            nic_pipeline_ns=4,
            path_ns=10,
            cross_rack_path_ns=40,
        )

    @property
    def racks(self) -> list[range]:
        """The ranks of each rack."""
        everyone = range(self.ranks)
        return [everyone[first : first + self.rack_size] for first in everyone[:: self.rack_size]]

    @property
    def units(self) -> dict[Target, int]:
        """How many blocks of each kind a chip has."""
        return {Target.DISPATCHER: 1, Target.ENGINE: self.engines, Target.NIC: self.nics}

    def rack_of(self, rank: int) -> int:
        return rank // self.rack_size

    @property
    def scale_up(self) -> range:
        """The NICs that reach only their own rack."""
        return range(self.nics - self.scale_out_nics)

    @property
    def scale_out(self) -> range:
        """The NICs that reach every rank."""
        return range(self.nics - self.scale_out_nics, self.nics)

    def nics_between(self, a: int, b: int) -> range:
        """The NICs meant for traffic between two ranks, at both ends. Never empty."""
        in_one_rack = self.rack_of(a) == self.rack_of(b)
        return self.scale_up if in_one_rack and self.scale_up else self.scale_out

    def path_ns_of(self, nic: int) -> float:
        """One way through the network that this NIC is on."""
        return self.path_ns if nic in self.scale_up else self.cross_rack_path_ns

    def cycles(self, nanoseconds: float) -> int:
        """A latency in whole cycles, at least one."""
        return max(1, round(nanoseconds * self.clock_ghz))

    def microseconds(self, cycles: float) -> float:
        return cycles / self.clock_ghz / 1000

    @property
    def nic_payload_gb_per_s(self) -> float:
        """The most payload that one NIC can send, after each packet's overhead."""
        on_the_wire = self.packet_payload_bytes + self.packet_overhead_bytes
        return self.line_rate_gb_per_s * self.packet_payload_bytes / on_the_wire

    @property
    def payload_gb_per_s(self) -> float:
        """The most payload that a rank can send through the NICs meant for its peers."""
        nics = {nic for peer in range(1, self.ranks) for nic in self.nics_between(0, peer)}
        return len(nics or self.nics_between(0, 0)) * self.nic_payload_gb_per_s


def checked_field(name: str, value: Any) -> int | float | bool:
    """`value` as that field of `Topology` holds it. Raises UsageError if it cannot."""
    if name == "bandwidth_limits":
        if not isinstance(value, bool):
            raise UsageError(f"{name} must be true or false, not {quoted(value)}")
        return value
    if name in _WHOLE_RANGES:
        if isinstance(value, bool):
            raise UsageError(f"{name} must be a whole number, not {quoted(value)}")
        return whole_number(name, value, *_WHOLE_RANGES[name])
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise UsageError(f"{name} must be a number, not {quoted(value)}")
    least, most = next(span for unit, span in _RANGES_BY_UNIT.items() if name.endswith(unit))
    number: Any = value
    if not least <= number <= most:
        raise UsageError(f"{name} must be from {least:g} to {most:,}, not {quoted(value)}")
    return float(number)
