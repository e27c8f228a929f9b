"""What an MSCCL file says."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Action(NamedTuple):
    """A step reduces what it receives and reads, then writes and sends the result."""

    receives: bool = False
    reads: tuple[str, ...] = ()
    writes: bool = False
    sends: bool = False


ACTIONS = {
    "s": Action(reads=("src",), sends=True),
    "r": Action(receives=True, writes=True),
    "rcs": Action(receives=True, writes=True, sends=True),
    "rrc": Action(receives=True, reads=("src",), writes=True),
    "rrs": Action(receives=True, reads=("src",), sends=True),
    "rrcs": Action(receives=True, reads=("src",), writes=True, sends=True),
    "cpy": Action(reads=("src",), writes=True),
    "re": Action(reads=("dst", "src"), writes=True),
    "nop": Action(),
}


class Slot(NamedTuple):
    """A chunk of one rank's buffer "i", "o" or "s"."""

    buffer: str
    offset: int


@dataclass(eq=False)
class Block:
    """A thread block: a sequential program with one peer to send to and one to receive from."""

    rank: int
    number: int
    send: int | None
    recv: int | None
    channel: int
    steps: list["Step"] = field(default_factory=list)


@dataclass(eq=False)
class Step:
    block: Block = field(repr=False)
    index: int
    line: int
    type: str
    count: int
    operands: dict[str, Slot]
    """The first chunk of "src" and of "dst", if it uses them. Others describe the peer's side."""
    dependency: tuple[int, int] | None
    """A block of this rank, and a step of that block."""
    publishes: bool

    @property
    def action(self) -> Action:
        return ACTIONS[self.type]

    def __str__(self) -> str:
        block = f"gpu {self.block.rank} tb {self.block.number}"
        return f"{block} step {self.index} ({self.type}, line {self.line})"


@dataclass
class Gpu:
    scratch_chunks: int
    blocks: dict[int, Block] = field(default_factory=dict)


@dataclass
class Algorithm:
    source: str
    collective: str
    ranks: int
    chunks: int
    """In the larger of input and output."""
    modes: tuple[bool, ...]
    """The values of "in place" that it declares itself fit for."""
    gpus: dict[int, Gpu] = field(default_factory=dict)
    ambiguous: Step | None = None
    """The first step that reduces a message with a src that is not its dst."""

    @property
    def blocks(self) -> list[Block]:
        return [block for gpu in self.gpus.values() for block in gpu.blocks.values()]

    @property
    def steps(self) -> list[Step]:
        return [step for block in self.blocks for step in block.steps]

    @property
    def parts(self) -> int:
        """Chunks in the share of one rank, or in all if the collective has no shares."""
        shared = self.collective in ("all_gather", "reduce_scatter", "all_to_all")
        return self.chunks // self.ranks if shared else self.chunks

    def size(self, rank: int, buffer: str) -> int:
        """In chunks. The file's own sizes of "i" and "o" are 0 where it does not use the name."""
        if buffer == "s":
            return self.gpus[rank].scratch_chunks
        smaller = (self.collective, buffer) in (("all_gather", "i"), ("reduce_scatter", "o"))
        return self.parts if smaller else self.chunks
