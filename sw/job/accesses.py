"""The memory that WQEs touch."""

from collections.abc import Iterator
from typing import NamedTuple

from msgengine.hw.abi.wqe import SEMAPHORE_BYTES, Opcode
from msgengine.sw.wqe import legality
from msgengine.sw.wqe.fields import ELEMENT_SIZES, split, word_of

Fields = dict[str, int]

_NOWHERE = range(0)


class Accesses(NamedTuple):
    """A WAIT's location is a source. It is a target too if the WAIT subtracts."""

    sources: tuple[range, ...] = ()
    target: range = _NOWHERE
    remote: range = _NOWHERE


def decode(subgraph: bytes) -> Iterator[Fields]:
    """Only the header of a WQE whose opcode is unknown."""
    return (legality.decode(word_of(wqe)) for wqe in split(subgraph))


def accesses(wqe: Fields) -> Accesses:
    """What the fields say, legal or not."""

    def at(addr: int, size: int = wqe.get("length", SEMAPHORE_BYTES)) -> range:
        return range(addr, addr + size)

    match wqe["opcode"]:
        case Opcode.SEND:
            return Accesses((at(wqe["local_addr"]),))
        case Opcode.RECV:
            return Accesses(target=at(wqe["local_addr"]))
        case Opcode.REDUCE:
            size = wqe["count"] * ELEMENT_SIZES.get(wqe["dtype"], 0)
            sources = tuple(at(addr, size) for addr in legality.source_addresses(wqe))
            return Accesses(sources, at(wqe["dst"], size))
        case Opcode.WRITE | Opcode.WRITE_IMM:
            return Accesses((at(wqe["local_addr"]),), remote=at(wqe["remote_addr"]))
        case Opcode.COPY:
            return Accesses((at(wqe["src"]),), at(wqe["dst"]))
        case Opcode.SET:
            return Accesses(target=at(wqe["addr"]))
        case Opcode.WAIT:
            location = at(wqe["addr"])
            return Accesses((location,), location if wqe["subtract"] else _NOWHERE)
    return Accesses()
