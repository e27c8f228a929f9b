"""What Python and the kernel trade, laid out as in kernel/exchange.h."""

import struct
from ctypes import Structure, c_char_p, c_double, c_uint32, c_uint64, c_void_p
from enum import IntEnum

from msgengine.hw.abi.format import LINE_BYTES


class Bank(Structure):
    _fields_ = (
        ("start", c_uint64),
        ("stop", c_uint64),
        ("latency", c_uint64),
        ("cycles_per_byte", c_double),
    )


class Settings(Structure):
    _fields_ = (
        ("banks", Bank * 2),
        ("posted_cycles", c_uint64),
        ("ranks", c_uint32),
        ("nics", c_uint32),
        ("threads", c_uint32),
        ("block_mask", c_uint32),
        ("kind_shift", c_uint32),
        ("copied_kinds", c_uint32),
    )


class GemmPlan(Structure):
    _fields_ = tuple(
        (name, c_uint64)
        for name in (
            *("rows", "columns", "row_passes", "column_passes", "steps", "step_cycles"),
            *("a_bytes", "b_bytes", "c_bytes", "keeps_a", "keeps_b", "prefetch_steps"),
            *("port_bytes", "burst_bytes", "bursts_in_flight", "hbm", "sram", "times"),
        )
    )


class Report(Structure):
    _fields_ = (
        ("next_cycle", c_uint64),
        ("progress", c_uint64),
        ("edges", c_uint64),
        ("payloads", c_uint64),
        ("messages", c_void_p),
        ("message_count", c_uint64),
        ("dma_ends", c_void_p),
        ("dma_end_count", c_uint64),
        ("fault", c_char_p),
        ("fault_cycle", c_uint64),
    )


class DmaKind(IntEnum):
    READ = 0
    WRITE = 1
    DISCARD = 2


MESSAGE = struct.Struct(f"=QIIIIII{LINE_BYTES}s")
"""cycle, channel, addr, dest, user, resp, strb, data"""
DMA_REQUEST = struct.Struct("=dQQII")
"""time, addr, ticket, length, lane"""
DMA_END = struct.Struct("=dQ")
"""time, lane"""
PARCEL = struct.Struct("=QQ")
"""ticket, length"""
