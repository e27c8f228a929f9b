"""What the NMC's parts say to each other. A *line* is the address of a whole beat."""

from typing import Protocol

from amaranth import Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.abi.wqe import DataType
from msgengine.hw.config import Config
from msgengine.hw.nmc.command import tag_bits

DTYPE_BITS = max(DataType).bit_length()

OPERATION = data.StructLayout({"copy": 1, "dtype": DTYPE_BITS})


def offset_bits(config: Config) -> int:
    """Width of a byte's position in its beat."""
    return exact_log2(config.nmc_bytes)


def line_bits(config: Config) -> int:
    return ADDRESS_BITS - offset_bits(config)


def span_layout(config: Config) -> data.StructLayout:
    """The lines from `first` to `last`, inclusive."""
    return data.StructLayout({"first": line_bits(config), "last": line_bits(config)})


def job_layout(config: Config) -> data.StructLayout:
    """A command, as the steps that make its result. An `empty` one has only a tag.

    For each source, `shift` is the aligner's setting. `prime` says that its first beat must be
    taken before the first step, and `flush` that the last step takes no beat.
    """
    offset = offset_bits(config)
    source = data.StructLayout({"shift": offset, "prime": 1, "flush": 1})
    return data.StructLayout(
        {
            "tag": tag_bits(config),
            "empty": 1,
            "operation": OPERATION,
            "lines": span_layout(config),
            "first_byte": offset,
            "last_byte": offset,
            "a": source,
            "b": source,
        }
    )


def step_layout(config: Config) -> data.StructLayout:
    """Where one beat of a result goes. `failed` says that a read of this command has failed."""
    return data.StructLayout(
        {
            "tag": tag_bits(config),
            "empty": 1,
            "last": 1,
            "failed": 1,
            "line": line_bits(config),
            "first_byte": offset_bits(config),
            "last_byte": offset_bits(config),
        }
    )


def receipt_layout(config: Config) -> data.StructLayout:
    """One write burst that awaits its response, or an empty command, which awaits nothing."""
    return data.StructLayout({"tag": tag_bits(config), "empty": 1, "last": 1, "failed": 1})


class Feed(Protocol):
    """The control of one aligner. `failed` belongs to the beat on offer, which `take` consumes."""

    available: Signal
    failed: Signal
    take: Signal
    shift: Signal

    @property
    def signature(self) -> wiring.Signature: ...


def feed_signature(config: Config) -> wiring.Signature:
    """A `Feed`, as the stepper sees it."""
    return wiring.Signature(
        {"available": In(1), "failed": In(1), "take": Out(1), "shift": Out(offset_bits(config))}
    )
