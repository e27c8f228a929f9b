"""The NMC's bursts: whole beats, cut at multiples of a longest length that divides 4 KB."""

from amaranth import Module
from amaranth.lib import data, stream

from msgengine.hw.config import Config
from msgengine.hw.lib.axi import PAGE_BYTES, full_width_bursts
from msgengine.hw.nmc.job import line_bits, offset_bits

WRITE_BURST_BEATS = 8
"""A write waits for its last operands. At this length the lanes' latency hides that wait."""

_AXI_BURST_BEATS = 256


def read_burst_beats(config: Config) -> int:
    """The longest read: a page, if two of them fit the buffer. A power of two."""
    most = min(PAGE_BYTES // config.nmc_bytes, _AXI_BURST_BEATS, config.nmc_buffer_beats // 2)
    return 1 << (most.bit_length() - 1)


def burst_layout(config: Config, longest: int) -> data.StructLayout:
    """The first line, and how many beats follow it."""
    return data.StructLayout({"line": line_bits(config), "more_beats": range(longest)})


def drive_address(m: Module, channel: stream.Interface, burst: data.View, config: Config) -> None:
    """Show `burst` as the payload of an address channel."""
    full_width_bursts(m, channel, config.nmc_bytes)
    m.d.comb += [
        channel.payload.addr.eq(burst.line << offset_bits(config)),
        channel.payload.len.eq(burst.more_beats),
    ]
