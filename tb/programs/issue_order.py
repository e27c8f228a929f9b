"""The ordering rules of docs/blocks/engine.md, checked on what the engines' event ports show."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgengine.hw.abi.events import Lane
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import FULL
from msgengine.sw.device import Event
from msgengine.sw.errors import RunError
from msgengine.tb.programs.shape import Shape
from msgengine.tb.programs.strands import Strand, Wqe

Flags = dict[tuple[int, int, int, int, int], tuple[int, int]]
"""Overflow and invalid of the WQEs with either, by rank, stream, packet, subgraph and index."""


class _Context:
    def __init__(self, strand: Strand) -> None:
        self.strand = strand
        self.launched = self.done = self.issued = 0
        self.in_flight: dict[int, Wqe] = {}
        self.wqes: list[Wqe] = []

    def __str__(self) -> str:
        strand = self.strand
        packet = f"stream {strand.stream}, packet {self.launched - 1}"
        return f"rank {strand.rank}, {packet}, subgraph {strand.place}"


def check_order(shape: Shape, strands: list[Strand], events: Iterable[Event]) -> Flags:
    """Raises RunError unless every WQE issued once, when it was free to, and completed once."""
    contexts = {_where(shape, strand): _Context(strand) for strand in strands}
    packet_sizes = Counter((strand.rank, strand.stream) for strand in strands)
    done = Counter[tuple[int, int]]()
    flags: Flags = {}
    for event in events:
        if event.block != Target.ENGINE:
            continue
        fields, fault = event.fields, None
        context = contexts.get((event.rank, event.unit, fields["queue"]))
        if context is None:
            raise RunError(f"a context with no subgraph has an event: {event}")
        strand, index = context.strand, fields["index"]
        queue = strand.rank, strand.stream
        if event.lane is Lane.ISSUE:
            fault = _issue(context, index, fields["opcode"])
        elif event.lane is Lane.COMPLETION:
            if context.in_flight.pop(index, None) is None:
                fault = f"WQE {index} completes, but is not in flight"
            if any(raised := (fields["overflow"], fields["invalid"])):
                flags[*queue, context.done, strand.place, index] = raised
        elif event.lane is Lane.LAUNCH:
            fault = _launch(context, done[queue] // packet_sizes[queue])
        else:
            if context.in_flight or context.issued < len(context.wqes):
                fault = "it is done before its WQEs are"
            context.done += 1
            done[queue] += 1
        if fault:
            raise RunError(f"cycle {event.cycle}, {context}: {fault}")
    for context in contexts.values():
        if context.done != len(context.strand.subgraphs):
            raise RunError(f"{context}: the event port never showed its end")
    return flags


def _where(shape: Shape, strand: Strand) -> tuple[int, int, int]:
    """Its rank, engine and context, as `Stream.load` places it."""
    context, engine = divmod(strand.place, shape.topology.engines)
    return strand.rank, engine, sum(shape.contexts[: strand.stream]) + context


def _launch(context: _Context, packets_done: int) -> str | None:
    if context.launched != packets_done or packets_done == len(context.strand.subgraphs):
        return "another subgraph is launched out of turn"
    context.wqes, context.issued = context.strand.subgraphs[context.launched], 0
    context.launched += 1
    return None


def _issue(context: _Context, index: int, opcode: int) -> str | None:
    if index != context.issued or index >= len(context.wqes):
        return f"WQE {index} issues out of turn"
    wqe = context.wqes[index]
    if opcode != wqe.opcode:
        return f"WQE {index} issues with opcode {opcode:#x}, but is a {wqe.opcode.name}"
    for rule, earlier in _holds(wqe, context.in_flight):
        return f"WQE {index} issues before WQE {earlier} is complete, despite {rule}"
    context.issued += 1
    if wqe.opcode is not Opcode.NOP:
        context.in_flight[index] = wqe
    return None


def _holds(wqe: Wqe, in_flight: dict[int, Wqe]) -> Iterator[tuple[str, int]]:
    """Each rule that forbids the issue. A fence or WAIT in flight can only be the latest WQE."""
    fields, latest = wqe.fields, in_flight.get(wqe.index - 1)
    if latest and latest.opcode is Opcode.WAIT:
        yield "WAIT", latest.index
    if latest and latest.fields.get("fence"):
        yield "fence", latest.index
    for rule, back in (("wqe_sync", fields.get("wqe_sync", 0)), ("the window", FULL.window)):
        if wqe.index - back in in_flight:
            yield rule, wqe.index - back
    if fields.get("rx_sync"):
        yield from (("rx_sync", n) for n, each in in_flight.items() if each.opcode is Opcode.RECV)
    if fields.get("sync"):
        yield from (("sync", n) for n in in_flight)
