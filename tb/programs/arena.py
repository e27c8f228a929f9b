"""The memory of a random program, in blocks that remember who used them."""

from dataclasses import dataclass

import numpy as np

from msgengine.hw.abi.wqe import SEMAPHORE_BYTES

ARENA_BYTES = 32 << 20

_GUARD_BYTES = 512
_STRETCH_BYTES = 512
_TAME = [*range(0x36, 0x41), *range(0xB6, 0xC1)]
_EXTREME = [0x00, 0x00, 0x00, 0x01, 0x7B, 0x7C, 0x7F, 0x7F, 0x80, 0xF0, 0xFF]
_ALPHABETS = np.array([np.resize(each, 256) for each in (_TAME, _EXTREME, range(256))], np.uint8)
"""Bytes that make modest numbers of every type; zeros, infinities and their neighbours; any."""


@dataclass(eq=False, slots=True)
class Block:
    """`writer` and `readers` are sets of WQEs: the last to write it, and those to read it since."""

    addr: int
    size: int
    key: int
    writer: int = 0
    readers: int = 0


class Arena:
    """Blocks lie back to back, so one byte written too many lands in somebody's data."""

    def __init__(self, top: int, key: int) -> None:
        self.bottom = self.top = top
        self._key = key
        self._words: dict[int, int] = {}

    def block(self, size: int, alignment: int = 1) -> Block:
        self.bottom = (self.bottom - size) // alignment * alignment
        return Block(self.bottom, size, self._key)

    def word(self, value: int) -> Block:
        """A 64-bit location that holds `value` at first."""
        block = self.block(SEMAPHORE_BYTES, SEMAPHORE_BYTES)
        self._words[block.addr] = value
        return block

    def image(self, seed: int) -> tuple[int, bytes]:
        """An address, and what memory holds from there to the top before the program runs."""
        stretches = (self.top - self.bottom + _GUARD_BYTES) // _STRETCH_BYTES + 1
        rng = np.random.default_rng(seed)
        alphabets = rng.choice(len(_ALPHABETS), (stretches, 1), p=[0.7, 0.1, 0.2])
        letters = rng.integers(0, 256, (stretches, _STRETCH_BYTES), np.uint8)
        data = bytearray(_ALPHABETS[alphabets, letters].tobytes())
        start = self.top - len(data)
        for addr, value in self._words.items():
            at = addr - start
            data[at : at + SEMAPHORE_BYTES] = value.to_bytes(SEMAPHORE_BYTES, "little")
        return start, bytes(data)
