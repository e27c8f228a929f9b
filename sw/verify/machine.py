"""Runs a program once, without data, and carries knowledge along every edge that orders WQEs.

Apart from WAITs, nothing that lets a WQE go on can be taken back. So if this run ends, every order
ends, and if it sticks, every order sticks in the same place.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgengine.hw.abi.wqe import SEMAPHORE_OPCODES, Opcode
from msgengine.hw.config import FULL
from msgengine.sw.job.model import End
from msgengine.sw.verify.contents import Run
from msgengine.sw.verify.memory import Memory
from msgengine.sw.verify.program import Program, Thread, Wqe


@dataclass
class Context:
    """A subgraph under way."""

    thread: Thread
    start_bit: int
    """Stands for its launch."""
    knowledge: int
    issued: int = 0
    unheard: dict[int, Wqe] = field(default_factory=dict)
    """By index, the WQEs that it has issued and not yet waited for."""
    blocker: tuple[Wqe, str] | None = None
    """The WQE that holds it up, and through what."""


@dataclass
class Wire:
    """One direction of a connection."""

    messages: deque[tuple[Wqe, list[Run]]] = field(default_factory=deque)
    recvs: deque[Wqe] = field(default_factory=deque)
    knowledge: int = 0
    """What the delivery of its latest message implies."""
    placed: Wqe | None = None


class Machine:
    def __init__(self, program: Program, memory: Memory) -> None:
        self.program = program
        self.memory = memory
        self.wires = defaultdict[End, Wire](Wire)
        """By the sending end."""
        self._bits = Counter[Thread]()
        self.contexts: dict[Thread, Context] = {}
        for thread in program.threads:
            bit = self._new_bit(thread)
            self.contexts[thread] = Context(thread, bit, 1 << bit)
        self._ready = list(reversed(self.contexts.values()))

    def run(self) -> None:
        """WAITs end last, so that each sees as many as possible of the changes that it could."""
        while self._ready:
            while self._ready:
                self._advance(self._ready.pop())
            for wait, knowledge in self.memory.release_waits():
                self._complete(wait, knowledge)

    def _new_bit(self, thread: Thread) -> int:
        self._bits[thread.group] += 1
        return self._bits[thread.group] - 1

    def _advance(self, context: Context) -> None:
        while True:
            for earlier, reason in _awaited(context):
                if not earlier.at_end:
                    context.blocker = earlier, reason
                    return
                context.knowledge |= earlier.at_end
                earlier.at_end = 0
                del context.unheard[earlier.index]
            if context.issued == len(context.thread.wqes):
                return
            wqe = context.unheard[context.issued] = context.thread.wqes[context.issued]
            wqe.bit, wqe.at_issue, wqe.at_end = self._new_bit(wqe.thread), context.knowledge, 0
            context.issued += 1
            self._issue(wqe)

    def _issue(self, wqe: Wqe) -> None:
        memory, opcode = self.memory, wqe.opcode
        if opcode is Opcode.WAIT:
            memory.watch(wqe)
            return
        sources = [memory.read(span, wqe) for span in wqe.sources]
        if opcode is Opcode.RECV:
            sender = self.program.peers[wqe.end]
            self.wires[sender].recvs.append(wqe)
            self._deliver(sender)
        elif "qp" in wqe.fields:
            self.wires[wqe.end].messages.append((wqe, sources[0]))
            self._deliver(wqe.end)
        else:
            if opcode is Opcode.SET and wqe.fields["add"]:
                memory.add(wqe, wqe.fields["value"], wqe.at_issue)
            elif opcode is Opcode.SET:
                memory.store(wqe)
            elif wqe.target:
                result = sources[0] if len(sources) == 1 else memory.contents.reduce(wqe, sources)
                memory.write(wqe.thread.rank, wqe.target, result, wqe, wqe.at_issue)
            self._complete(wqe, wqe.at_issue)

    def _deliver(self, sender: End) -> None:
        wire, rank = self.wires[sender], self.program.peers[sender].rank
        while wire.messages:
            message, data = wire.messages[0]
            knowledge = wire.knowledge | message.at_issue
            if message.opcode is not Opcode.SEND and wire.placed is not message:
                wire.placed = message  # A WRITE_IMM does this even if no RECV is there yet.
                self.memory.write(rank, message.remote, data, message, knowledge)
            if message.opcode is not Opcode.WRITE:
                if not wire.recvs:
                    return
                recv = wire.recvs.popleft()
                knowledge |= recv.at_issue
                if message.opcode is Opcode.SEND:
                    filled = recv.target[: message.fields["length"]]
                    self.memory.write(rank, filled, data, recv, knowledge)
                knowledge = self._complete(recv, knowledge | 1 << message.bit)
            wire.messages.popleft()
            wire.knowledge = self._complete(message, knowledge)

    def _complete(self, wqe: Wqe, knowledge: int) -> int:
        wqe.at_issue, wqe.at_end = 0, knowledge | 1 << wqe.bit
        context = self.contexts[wqe.thread]
        if context.blocker and context.blocker[0] is wqe:
            context.blocker = None
            self._ready.append(context)
        return wqe.at_end


def _awaited(context: Context) -> Iterator[tuple[Wqe, str]]:
    """What must complete before the next WQE issues, or the subgraph ends."""
    unheard, index, wqes = context.unheard, context.issued, context.thread.wqes
    if index == len(wqes):
        yield from [(each, "end") for each in unheard.values()]
        return
    wqe = wqes[index]
    fields = wqe.fields
    if last := unheard.get(index - 1):
        if last.opcode is Opcode.WAIT:
            yield last, "order"
        elif last.fields["fence"]:
            yield last, "fence"
    if named := unheard.get(index - fields["wqe_sync"]):
        yield named, "wqe_sync"
    if fields["sync"]:
        yield from [(each, "sync") for each in unheard.values()]
    if fields["rx_sync"]:
        yield from [(each, "rx_sync") for each in unheard.values() if each.opcode is Opcode.RECV]
    if wqe.opcode in SEMAPHORE_OPCODES:
        yield from [(each, "order") for each in unheard.values() if each.opcode is Opcode.SET]
    if oldest := unheard.get(index - FULL.window):
        yield oldest, f"the window of {FULL.window}"
