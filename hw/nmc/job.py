"""What the NMC's parts say to each other. A *line* is the address of a whole beat."""

from typing import Protocol

from amaranth import Const, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.abi.wqe import SOURCES
from msgengine.hw.config import Config
from msgengine.hw.nmc.command import LENGTH_BITS, tag_bits
from msgengine.hw.nmc.operation import CONTROL, FLAGS, OPERATION, SCALE_BITS

MARKS = data.StructLayout({"failed": 1, "flags": FLAGS})
"""What has befallen a result: a read that failed, and the arithmetic's flags."""

_TILE_ROWS = 64


def offset_bits(config: Config) -> int:
    """Width of a byte's position in its beat."""
    return exact_log2(config.nmc_bytes)


def line_bits(config: Config) -> int:
    return ADDRESS_BITS - offset_bits(config)


def tile_rows(config: Config) -> int:
    """The most steps in one pass over a tile: a power of two, and enough for a beat's parts."""
    return max(4, min(_TILE_ROWS, 1 << config.nmc_buffer_beats.bit_length() - 1))


def tile_layout(config: Config) -> data.StructLayout:
    """A piece of a command, and the `sources` that it still has to read, from `src_a` on.

    It is `first` until it has had a pass, and `last` if it ends the command. Each pass takes
    `rows` steps, which is known only for a tile of more than one pass.
    """
    return data.StructLayout(
        {
            "tag": tag_bits(config),
            "operation": OPERATION,
            "scale": SCALE_BITS,
            **dict.fromkeys(("dst", "src_a", "src_b", "stride"), ADDRESS_BITS),
            "length": LENGTH_BITS,
            "sources": range(SOURCES.stop),
            "rows": range(tile_rows(config) + 1),
            "first": 1,
            "last": 1,
        }
    )


def span_layout(config: Config) -> data.StructLayout:
    """The lines from `first` to `last`, inclusive."""
    return data.StructLayout({"first": line_bits(config), "last": line_bits(config)})


def job_layout(config: Config) -> data.StructLayout:
    """One pass over a tile, as its steps. An `empty` one has only a tag.

    It may be the tile's `first` and its `final` pass, and reads B as well as A if it is a `pair`.
    For each source, `shift` is the aligner's setting. `prime` says that its first beat must be
    taken before the first step, and `flush` that the last step takes no beat.
    """
    offset = offset_bits(config)
    source = data.StructLayout({"shift": offset, "prime": 1, "flush": 1})
    return data.StructLayout(
        {
            "tag": tag_bits(config),
            "empty": 1,
            **dict.fromkeys(("first", "final", "pair", "last"), 1),
            "operation": OPERATION,
            "scale": SCALE_BITS,
            "lines": span_layout(config),
            "first_byte": offset,
            "last_byte": offset,
            "a": source,
            "b": source,
        }
    )


def work_layout(config: Config) -> data.StructLayout:
    """One step for the lanes: one part of one beat of a pass."""
    passes = dict.fromkeys(("first", "final", "last_part"), 1)
    return data.StructLayout({"control": CONTROL, **passes, **_beat_fields(config)})


def result_layout(config: Config) -> data.StructLayout:
    """One beat of a result, with the marks of its command so far."""
    return data.StructLayout({"data": 8 * config.nmc_bytes, **_beat_fields(config)})


def _beat_fields(config: Config) -> dict[str, ShapeLike]:
    ends = dict.fromkeys(("first_byte", "last_byte"), offset_bits(config))
    return {**ends, "ends_burst": 1, "last": 1, "marks": MARKS}


def strobes(config: Config, beat: data.View) -> Value:
    """A bit for each byte of a beat, high from its `first_byte` to its `last_byte`."""
    every_byte = ~Const(0, config.nmc_bytes)
    inside: Value = (every_byte << beat.first_byte) & (every_byte >> ~beat.last_byte)
    return inside[: config.nmc_bytes]


def place_layout(config: Config) -> data.StructLayout:
    """Where one beat of a result will go. `last` ends the command."""
    return data.StructLayout(
        {"tag": tag_bits(config), "empty": 1, "ends_burst": 1, "last": 1, "line": line_bits(config)}
    )


def receipt_layout(config: Config) -> data.StructLayout:
    """One write burst that awaits its response, or an empty command, which awaits nothing."""
    return data.StructLayout({"tag": tag_bits(config), "empty": 1, "last": 1})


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
