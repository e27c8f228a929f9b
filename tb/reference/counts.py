"""The routines of `hw.abi.counts`, written again from their descriptions."""

from dataclasses import dataclass

from msgengine.hw.abi.core import CORE_WORD_BYTES
from msgengine.hw.abi.counts import COUNT_BYTES, COUNT_TABLE, SLICE_BYTES, CountVerdict
from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import WQES, Opcode
from msgengine.sw.topology import MAX_RANKS
from msgengine.tb.models.memory import Memory, in_memory

_MOST_LANES = 256


@dataclass(frozen=True)
class _Table:
    header: dict[str, int]
    sent: list[int]
    received: list[int]
    verdicts: list[int]

    @property
    def verdict(self) -> int:
        return self.verdicts[self.header["rank"]]

    def slice(self, buffer: str, peer: int, lane: int) -> range:
        """The addresses, in "input" or "output", of a lane's part of a peer's block."""
        counts = self.sent if buffer == "input" else self.received
        start = self.header[f"{buffer}_addr"] + sum(counts[:peer]) * self.header["item_bytes"]
        block = range(start, start + counts[peer] * self.header["item_bytes"])
        share = -(-len(block) // (SLICE_BYTES * self.header["lanes"])) * SLICE_BYTES
        return block[lane * share :][:share]


def check_counts(memory: Memory, addr: int, ranks: int, *_: int) -> Status:
    if not (table := _read(memory, addr, ranks)):
        return Status.BAD_ARGUMENT
    verdict = CountVerdict.FITS
    if sum(table.sent) > table.header["input_items"]:
        verdict = CountVerdict.INPUT_SHORT
    elif sum(table.received) > table.header["output_items"]:
        verdict = CountVerdict.OUTPUT_FULL
    place = addr + LINE_BYTES + (2 * ranks + table.header["rank"]) * COUNT_BYTES
    memory.write(place, verdict.to_bytes(COUNT_BYTES, "little"))
    return Status.OK


def patch_lane(memory: Memory, addr: int, ranks: int, lane: int, wqes: int, *_: int) -> Status:
    table = _read(memory, addr, ranks)
    if not table or not lane < table.header["lanes"] <= _MOST_LANES:
        return Status.BAD_ARGUMENT
    if table.verdict != CountVerdict.FITS:
        return Status.OK
    if not _is_reachable(wqes, (2 * ranks - 1) * LINE_BYTES):
        return Status.BAD_ARGUMENT

    def patch(index: int, opcode: Opcode, **fields: int) -> None:
        layout, place = WQES[opcode], wqes + index * LINE_BYTES
        word = int.from_bytes(memory.read(place, LINE_BYTES), "little")
        word = word & ~sum(layout[name].mask for name in fields) | layout.pack(**fields)
        memory.write(place, word.to_bytes(LINE_BYTES, "little"))

    rank = table.header["rank"]
    source, target = table.slice("input", rank, lane), table.slice("output", rank, lane)
    patch(0, Opcode.COPY, src=source.start, dst=target.start, length=len(target))
    for distance in range(1, ranks):
        target = table.slice("output", (rank - distance) % ranks, lane)
        source = table.slice("input", (rank + distance) % ranks, lane)
        patch(2 * distance - 1, Opcode.RECV, local_addr=target.start, length=len(target))
        patch(2 * distance, Opcode.SEND, local_addr=source.start, length=len(source))
    return Status.OK


def judge_counts(memory: Memory, addr: int, ranks: int, *_: int) -> Status:
    if not (table := _read(memory, addr, ranks)):
        return Status.BAD_ARGUMENT
    if not any(table.verdicts):
        return Status.OK
    return Status.COUNT_RANGE if table.verdict == max(table.verdicts) else Status.ABORTED


def _is_reachable(addr: int, length: int) -> bool:
    return not addr % CORE_WORD_BYTES and in_memory(addr, length)


def _read(memory: Memory, addr: int, ranks: int) -> _Table | None:
    if not (0 < ranks <= MAX_RANKS and _is_reachable(addr, LINE_BYTES + 3 * ranks * COUNT_BYTES)):
        return None
    header = COUNT_TABLE.decode(memory.read(addr, LINE_BYTES))
    words = [
        int.from_bytes(memory.read(addr + LINE_BYTES + at * COUNT_BYTES, COUNT_BYTES), "little")
        for at in range(3 * ranks)
    ]
    arrays = words[:ranks], words[ranks:-ranks], words[-ranks:]
    return _Table(header, *arrays) if header["rank"] < ranks else None
