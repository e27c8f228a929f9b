"""Every size of the RTL, in one frozen configuration."""

from dataclasses import dataclass

from msgengine.hw.abi.wqe import DataType


@dataclass(frozen=True)
class Config:
    """Sizes of the three tops. The defaults are the `full` configuration.

    Formats do not depend on it: every configuration reads the same bytes.
    """

    engines: int = 16
    nics: int = 12
    streams: int = 4

    contexts: int = 8
    """Subgraphs that one engine runs at once. At most 8."""
    window: int = 64
    """WQEs in flight per context. A power of two, at most 64."""
    prefetch: int = 64
    """WQEs fetched ahead per context. A power of two."""
    fetch_burst: int = 16
    """Most WQEs in one read. A power of two, at most `prefetch` and the 64 of a 4 KB page."""
    core_patience_log2: int = 20
    """Outside a routine, firmware fails if it goes 2^this cycles without asking for work."""

    nmc_bytes: int = 128
    """Width of each NMC port."""
    nmc_commands: int = 192
    """REDUCE and COPY WQEs that the NMC holds between issue and completion."""
    nmc_buffer_beats: int = 1024
    """Read-ahead per operand port, which must cover the memory latency."""
    data_types: tuple[DataType, ...] = tuple(DataType)
    """Element types built in. The decoder rejects the others."""

    qps_per_nic: int = 1024
    doorbell_entries: int = 24576
    ring_fetches: int = 1024
    """Reads of classic ring entries that a doorbell unit keeps under way."""

    def __post_init__(self) -> None:
        types = self.data_types
        limits = {
            "contexts": (1 <= self.contexts <= 8, "from 1 to 8"),
            "window": (self.window in (2, 4, 8, 16, 32, 64), "a power of two from 2 to 64"),
            "prefetch": (self.prefetch > 0 and self.prefetch.bit_count() == 1, "a power of two"),
            "fetch_burst": (
                self.fetch_burst in (1, 2, 4, 8, 16, 32, 64) and self.fetch_burst <= self.prefetch,
                "a power of two, at most 64 and at most prefetch",
            ),
            "nmc_bytes": (self.nmc_bytes in (8, 16, 32, 64, 128), "a power of two from 8 to 128"),
            "nmc_commands": (self.nmc_commands >= 1, "at least 1"),
            "nmc_buffer_beats": (self.nmc_buffer_beats >= 2, "at least 2"),
            "data_types": (len({*types} & {*DataType}) == len(types), "distinct DataType members"),
        }
        for name, (holds, limit) in limits.items():
            if not holds:
                raise ValueError(f"Config.{name} must be {limit}, not {getattr(self, name)!r}")

    @property
    def qps(self) -> int:
        """Chip-wide QP numbers, and so rows of the router's table."""
        return self.nics * self.qps_per_nic


FULL = Config()
"""The published sizes."""

SMALL = Config(
    engines=2,
    nics=2,
    streams=2,
    contexts=2,
    window=4,
    prefetch=4,
    fetch_burst=2,
    core_patience_log2=12,
    nmc_bytes=16,
    nmc_commands=4,
    nmc_buffer_beats=8,
    qps_per_nic=4,
    doorbell_entries=8,
    ring_fetches=4,
)
"""Small enough for proofs, and for tests to fill every queue."""
