"""What the engine and the NMC say to each other."""

from amaranth.lib import data
from amaranth.utils import ceil_log2

from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.abi.wqe import SOURCES
from msgengine.hw.config import Config

LENGTH_BITS = 35
"""Enough for the bytes of 2^32 - 1 elements of 8 bytes."""


def tag_bits(config: Config) -> int:
    return ceil_log2(config.contexts * config.window)


def command_layout(config: Config) -> data.StructLayout:
    """A legal REDUCE or COPY. `length` counts bytes. A copy uses only it, `dst` and `src_a`."""
    return data.StructLayout(
        {
            "tag": tag_bits(config),
            "copy": 1,
            "dtype": 8,
            "op": 8,
            "dst": ADDRESS_BITS,
            "src_a": ADDRESS_BITS,
            "src_b": ADDRESS_BITS,
            "length": LENGTH_BITS,
            "sources": range(SOURCES.stop),
            "stride": ADDRESS_BITS,
            "scale": 64,
        }
    )


def done_layout(config: Config) -> data.StructLayout:
    """The end of a command. `status` is OK, READ_ERROR or WRITE_ERROR."""
    return data.StructLayout({"tag": tag_bits(config), "status": 8, "overflow": 1, "invalid": 1})
