"""Reads the XML as a stream, so that a hostile file is refused at its first bad element."""

import re
from collections.abc import Mapping
from typing import NoReturn
from xml.parsers import expat

from msgengine.sw.checks import whole_number
from msgengine.sw.errors import UsageError
from msgengine.sw.msccl.model import ACTIONS, Algorithm, Block, Gpu, Slot, Step
from msgengine.sw.names import choose_name, quoted
from msgengine.sw.topology import MAX_RANKS

MOST_BYTES = 64 << 20
MOST_STEPS = 1 << 18
MOST_CHUNKS = 1 << 21
"""Both in the buffers of all ranks, and moved by all steps."""

_NESTING = ("algo", "gpu", "tb", "step")
_COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast", "reduce")
_ENDS = ("src", "dst")
_NUMBER = re.compile(r"\s*[-+]?[0-9]{1,18}\s*")


def parse(content: bytes, source: str) -> Algorithm:
    """Raises UsageError unless it is well formed. Whether it is right is judged elsewhere."""
    return _Reader(source).read(content)


class _Element:
    def __init__(self, name: str, attributes: Mapping[str, str]) -> None:
        self._name = name
        self._attributes = {key.lower(): value for key, value in attributes.items()}

    def text(self, key: str, default: str | None = None) -> str:
        if (value := self._attributes.get(key, default)) is None:
            raise UsageError(f"<{self._name}> lacks the attribute {key}")
        return value.strip().lower()

    def number(self, key: str, least: int, most: int | None = None, default: int = -2) -> int:
        text = self.text(key, str(default) if default >= least else None)
        if not _NUMBER.fullmatch(text):
            raise UsageError(f"{key} must be a whole number of up to 18 digits, not {quoted(text)}")
        return whole_number(key, int(text), least, most)

    def one_of(self, key: str, choices: tuple[str, ...]) -> str:
        return choose_name(key, self.text(key)[:40], choices)


class _Reader:
    _algorithm: Algorithm
    _rank: int
    _block: Block

    def __init__(self, source: str) -> None:
        self._source = source
        self._depth = self._entries = self._moved = 0
        self._parser = expat.ParserCreate()
        self._parser.StartDoctypeDeclHandler = self._refuse_doctype
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end

    def read(self, content: bytes) -> Algorithm:
        if not content.strip():
            raise UsageError(f"{self._source}: it is empty")
        try:
            self._parser.Parse(content, True)
        except expat.ExpatError as error:
            cause = f"not well-formed XML: {expat.ErrorString(error.code)}"
            raise UsageError(f"{self._source}: line {error.lineno}: {cause}") from None
        except (UsageError, LookupError, ValueError) as error:  # The last two: a bad encoding.
            line = self._parser.CurrentLineNumber
            raise UsageError(f"{self._source}: line {line}: {error!s:.300}") from None
        return self._algorithm

    def _refuse_doctype(self, *_: object) -> NoReturn:
        raise UsageError("a DOCTYPE could define entities, and schedules need none; remove it")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if self._depth == len(_NESTING) or name.lower() != _NESTING[self._depth]:
            raise UsageError(f"<{name:.40}> is out of place: the nesting is {' > '.join(_NESTING)}")
        self._entries += 1
        if self._entries > MOST_STEPS:
            raise UsageError(f"more than {MOST_STEPS:,} steps and blocks, which is the limit")
        (self._algo, self._gpu, self._tb, self._step)[self._depth](_Element(name, attributes))
        self._depth += 1

    def _end(self, name: str) -> None:
        self._depth -= 1
        if not self._depth and (absent := set(range(self._algorithm.ranks)) - {*self._gpus}):
            raise UsageError(f"ngpus is {self._algorithm.ranks}, but gpu {min(absent)} is missing")

    @property
    def _gpus(self) -> dict[int, Gpu]:
        return self._algorithm.gpus

    def _algo(self, element: _Element) -> None:
        ranks = element.number("ngpus", 1, MAX_RANKS)
        chunks = element.number("nchunksperloop", 1, MOST_CHUNKS // ranks)
        in_place = element.number("inplace", 0, 1)
        out_of_place = element.number("outofplace", 0, 1, default=1 - in_place)
        modes = (False,) * out_of_place + (True,) * in_place
        if not modes:
            raise UsageError("inplace and outofplace are both 0, so it can never be used")
        collective = element.one_of("coll", _COLLECTIVES)
        self._algorithm = Algorithm(self._source, collective, ranks, chunks, modes)
        if self._algorithm.parts != chunks and chunks % ranks:
            raise UsageError(f"{collective} cannot share {chunks} chunks among {ranks} gpus")

    def _gpu(self, element: _Element) -> None:
        self._rank = element.number("id", 0, self._algorithm.ranks - 1)
        if self._rank in self._gpus:
            raise UsageError(f"gpu {self._rank} appears twice")
        self._gpus[self._rank] = Gpu(element.number("s_chunks", 0, MOST_CHUNKS))

    def _tb(self, element: _Element) -> None:
        blocks, number = self._gpus[self._rank].blocks, element.number("id", 0)
        if number in blocks:
            raise UsageError(f"gpu {self._rank} has tb {number} twice")
        peers = [element.number(key, -1, self._algorithm.ranks - 1) for key in ("send", "recv")]
        if self._rank in peers:
            raise UsageError(f"gpu {self._rank} cannot be its own peer")
        send, recv = (None if peer < 0 else peer for peer in peers)
        channel = element.number("chan", 0)
        self._block = blocks[number] = Block(self._rank, number, send, recv, channel)

    def _step(self, element: _Element) -> None:
        steps, kind = self._block.steps, element.one_of("type", tuple(ACTIONS))
        if (index := element.number("s", 0)) != len(steps):
            raise UsageError(f"s is {index}, but this is step {len(steps)} of its tb")
        action = ACTIONS[kind]
        count = element.number("cnt", 0) if kind != "nop" else 0
        self._moved += count
        if self._moved > MOST_CHUNKS:
            raise UsageError(f"the steps move more than {MOST_CHUNKS:,} chunks, which is the limit")
        operands = {
            name: Slot(
                element.one_of(f"{name}buf", ("i", "o", "s")), element.number(f"{name}off", -1)
            )
            for name in (*action.reads, *["dst"] * action.writes)
        }
        block = element.number("depid", -1)
        dependency = None if block < 0 else (block, element.number("deps", 0))
        publishes, line = bool(element.number("hasdep", 0, 1)), self._parser.CurrentLineNumber
        steps.append(Step(self._block, index, line, kind, count, operands, dependency, publishes))
        if action.receives and action.reads and not self._algorithm.ambiguous:
            src, dst = ([element.text(end + key, "") for key in ("buf", "off")] for end in _ENDS)
            self._algorithm.ambiguous = steps[-1] if src != dst else None
