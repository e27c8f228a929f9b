"""How the steps of a file pair up, and a sequence that they can run in.

Sends are buffered, without limit: a send never waits for its receive.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgengine.sw.msccl.model import Algorithm, Block, Step
from msgengine.sw.verify.problems import Findings

_MOST_LINKS = 8


@dataclass(eq=False)
class _Fifo:
    sends: list[Step] = field(default_factory=list)
    recvs: list[Step] = field(default_factory=list)
    queued: deque[Step] = field(default_factory=deque)


class Order:
    """Use `sequence` only if making the order added no finding."""

    def __init__(self, algorithm: Algorithm, findings: Findings) -> None:
        self.sender: dict[Step, Step] = {}
        """Of each step that receives."""
        self.shared_fifos: list[str] = []
        """Not allowed, but their steps pair up as they run, which shows what was meant."""
        self._algorithm = algorithm
        self._findings = findings
        self._fifos = defaultdict[tuple[int | None, int | None, int], _Fifo](_Fifo)
        self._before: dict[Step, list[Step]] = {}
        """What each step that has run waited for, in the order that they ran."""
        self._publishers = {block: _publishers(block) for block in algorithm.blocks}
        for step in algorithm.steps:
            self._check_step(step)
        for (source, target, channel), fifo in self._fifos.items():
            self._check_fifo(f"channel {channel} from gpu {source} to gpu {target}", fifo)
        if not findings.problems:
            self._report_cycle(self._run())

    def sequence(self) -> Iterator[tuple[Step, int]]:
        """Each step, with the set of positions in this sequence that surely end before it."""
        uses = Counter(earlier for before in self._before.values() for earlier in before)
        implied: dict[Step, int] = {}
        for position, (step, before) in enumerate(self._before.items()):
            known = 0
            for earlier in before:
                uses[earlier] -= 1
                known |= implied[earlier] if uses[earlier] else implied.pop(earlier)
            if uses[step]:
                implied[step] = known | 1 << position
            yield step, known

    def _outgoing(self, block: Block) -> _Fifo:
        return self._fifos[block.rank, block.send, block.channel]

    def _incoming(self, block: Block) -> _Fifo:
        return self._fifos[block.recv, block.rank, block.channel]

    def _releaser(self, step: Step) -> Step | None:
        if step.dependency is None:
            return None
        number, index = step.dependency
        block = self._algorithm.gpus[step.block.rank].blocks.get(number)
        return self._publishers[block][index] if block and index < len(block.steps) else None

    def _check_step(self, step: Step) -> None:
        block, action, add = step.block, step.action, self._findings.add
        for name, (buffer, first) in step.operands.items():
            size = self._algorithm.size(block.rank, buffer)
            if step.count and not 0 <= first <= size - step.count:
                chunks = f"chunks {first} to {first + step.count - 1} of buffer {buffer}"
                add("bounds", f"{step}: {name} is {chunks}, which has {size}")
        if (action.sends and block.send is None) or (action.receives and block.recv is None):
            add("illegal", f"{step} needs a peer that its tb does not name")
        if action.sends and block.send is not None:
            self._outgoing(block).sends.append(step)
        if action.receives and block.recv is not None:
            self._incoming(block).recvs.append(step)
        if step.dependency and not self._releaser(step):
            number, index = step.dependency
            cause = "which has no step with hasdep from there on"
            add("deadlock", f"{step} waits for ever for step {index} of tb {number}, {cause}")

    def _check_fifo(self, name: str, fifo: _Fifo) -> None:
        sends, recvs = fifo.sends, fifo.recvs
        for end in (sends, recvs):
            if end and end[0].block is not end[-1].block:
                self.shared_fifos.append(f"{end[0]} and {end[-1]} share {name}")
        if len(sends) != len(recvs):
            first = max(sends, recvs, key=len)[min(len(sends), len(recvs))]
            counts = f"{len(sends)} sending and {len(recvs)} receiving steps"
            self._findings.add("mismatch", f"{first} has no partner: {name} has {counts}")

    def _run(self) -> dict[Step, Step | _Fifo]:
        """Returns the steps that are left stuck, each with what it waits for."""
        ready = deque(block.steps[0] for block in self._algorithm.blocks if block.steps)
        waiting = defaultdict[Step | _Fifo, list[Step]](list)
        while ready:
            step = ready.popleft()
            releaser = self._releaser(step)
            if releaser and releaser not in self._before:
                waiting[releaser].append(step)
            elif step.action.receives and not self._incoming(step.block).queued:
                waiting[self._incoming(step.block)].append(step)
            else:
                self._take(step, releaser)
                ready += step.block.steps[step.index + 1 : step.index + 2]
                ready += waiting.pop(step, [])
                ready += waiting.pop(self._outgoing(step.block), []) if step.action.sends else []
        return {step: cause for cause, steps in waiting.items() for step in steps}

    def _take(self, step: Step, releaser: Step | None) -> None:
        if step.action.receives:
            send = self.sender[step] = self._incoming(step.block).queued.popleft()
            if send.count != step.count:
                message = f"{send} has cnt {send.count}, but {step}, its receiver, has {step.count}"
                self._findings.add("mismatch", message)
        if step.action.sends:
            self._outgoing(step.block).queued.append(step)
        previous = step.block.steps[step.index - 1] if step.index else None
        self._before[step] = list(filter(None, (previous, self.sender.get(step), releaser)))

    def _report_cycle(self, stuck: dict[Step, Step | _Fifo]) -> None:
        if not stuck:
            return
        heads, links = {step.block: step for step in stuck}, dict[Step, str]()
        step = next(iter(stuck))
        while step not in links:
            cause = stuck[step]
            if isinstance(cause, _Fifo):
                cause = next(send for send in cause.sends if send not in self._before)
            links[step] = f"{step} waits for {cause}"
            step = heads[cause.block]
        cycle = list(links.values())[list(links).index(step) :]
        self._findings.add("deadlock", "; ".join(cycle[:_MOST_LINKS]))


def _publishers(block: Block) -> list[Step | None]:
    """Only a step with hasdep publishes its progress, so a wait lasts until the next such."""
    found: list[Step | None] = [None]
    for step in reversed(block.steps):
        found.append(step if step.publishes else found[-1])
    return found[::-1]
