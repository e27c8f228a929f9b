"""A processing element, as far as it communicates: it runs the instructions of `sw.pe`.

A request is one posted write, and takes a cycle. An access to memory takes that memory's latency
and a cycle for each further line, but none of the bandwidth that engines and NICs share. As on the
AXI ports, a load sees memory as it is at its start, and a store lands at its end.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.posted import ADDRESS, COMPLETION, REQUEST, Kind, Target
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import SEMAPHORE_BYTES
from msgengine.sw import pe
from msgengine.sw.topology import Topology
from msgengine.tb.models.memory import Bytes, latency_cycles

Call = Callable[[], None]


class Clock(Protocol):
    """A simulator's time, as a PE uses it."""

    @property
    def now(self) -> int: ...

    def after(self, cycles: int, call: Call) -> None: ...

    def when(self, condition: Callable[[], bool], period: int, call: Call) -> None:
        """Poll, and make the call as soon as a poll succeeds. Polling alone is no progress."""


@dataclass(frozen=True)
class Ports:
    """What the PEs of one chip are joined to."""

    topology: Topology
    clock: Clock
    memory: Bytes
    post: Callable[[int, int, int], None]
    """Takes the PE's number, an address and a message."""

    @property
    def host_cycles(self) -> int:
        """What a word from the host takes, or one to it."""
        return self.topology.cycles(self.topology.posted_write_ns)


class Pe:
    """One run of a program. After a failed request or a `stop` it starts nothing more."""

    def __init__(
        self,
        number: int,
        program: Sequence[pe.Instruction],
        ports: Ports,
        report: Callable[[pe.Report], None],
    ) -> None:
        self.running = False
        self._number = number
        self._ports = ports
        self._clock, self._memory = ports.clock, ports.memory
        self._report = report
        self._status, self._culprit = Status.OK, 0
        self._stamps: list[int] = []
        self._loaded: dict[int, bytes] = {}
        self._requests: dict[int, tuple[int, pe.Post]] = {}  # by tag, with their positions
        self._credits_used = Counter[int]()
        self._free_tags: list[int] = []
        self._wants_completion = False
        self._steps = self._run(program)

    def start(self) -> None:
        if self._status is Status.OK:
            self.running = True
            self._resume()

    def stop(self, cause: Status = Status.ABORTED) -> None:
        if self.running or not self._stamps:
            self.running = True
            self._fail(cause, max(0, len(self._stamps) - 1))
            self._report_if_drained()

    def abandon(self, cause: Status) -> None:
        """Stop, without waiting for the requests under way."""
        self._requests.clear()
        self.stop(cause)

    def on_completion(self, message: int) -> None:
        tag, status = COMPLETION["tag"].get(message), Status(COMPLETION["status"].get(message))
        if tag not in self._requests:  # abandoned
            return
        position, post = self._requests.pop(tag)
        self._free_tags.append(tag)
        self._credits_used[post.nic] -= 1
        if status is not Status.OK:
            self._fail(status, position)
        if self._status is not Status.OK:
            self._report_if_drained()
        elif self._wants_completion:
            self._wants_completion = False
            self._resume()

    def _resume(self) -> None:
        if self._status is Status.OK:
            next(self._steps, None)

    def _run(self, program: Sequence[pe.Instruction]) -> Iterator[None]:
        """Each `yield` comes after something has been arranged to call `_resume`."""
        for position, instruction in enumerate(program):
            self._stamps.append(self._clock.now)
            yield from self._execute(position, instruction)
        self._stamps.append(self._clock.now)
        yield from self._await_completions(lambda: not self._requests)
        self._report_if_drained()

    def _execute(self, position: int, instruction: pe.Instruction) -> Iterator[None]:
        match instruction:
            case pe.Store(addr, data):
                yield from self._take(self._access_cycles(addr, len(data)))
                self._memory.write(addr, data)
            case pe.Load(addr, length):
                self._loaded[position] = self._memory.read(addr, length)
                yield from self._take(self._access_cycles(addr, length))
            case pe.Add(addr, value):
                yield from self._take(self._access_cycles(addr))
                self._add(addr, value)
            case pe.Poll():
                yield from self._poll(instruction)
            case pe.Post(nic):
                yield from self._await_completions(lambda: self._credits_used[nic] < pe.CREDITS)
                self._ring(position, instruction)
                yield from self._take(1)
            case pe.Drain():
                yield from self._await_completions(lambda: not self._requests)
            case pe.Compute(cycles):
                yield from self._take(cycles)

    def _take(self, cycles: int) -> Iterator[None]:
        self._clock.after(cycles, self._resume)
        yield

    def _await_completions(self, enough: Callable[[], bool]) -> Iterator[None]:
        while not enough():
            self._wants_completion = True
            yield

    def _poll(self, poll: pe.Poll) -> Iterator[None]:
        def is_over() -> bool:
            return self._status is not Status.OK or self._word(poll.addr) >= poll.value

        cycles = self._access_cycles(poll.addr)
        while not is_over():
            self._clock.when(is_over, cycles, self._resume)
            yield
        if poll.subtract:
            self._add(poll.addr, -poll.value)
        yield from self._take(cycles)

    def _ring(self, position: int, post: pe.Post) -> None:
        tag = self._free_tags.pop() if self._free_tags else len(self._requests)
        self._requests[tag] = position, post
        self._credits_used[post.nic] += 1
        reply_to = ADDRESS.pack(kind=Kind.COMPLETION, target=Target.PE, unit=self._number)
        request = int.from_bytes(post.wqe, "little") | REQUEST.pack(reply_to=reply_to, tag=tag)
        doorbell = ADDRESS.pack(kind=Kind.REQUEST, target=Target.NIC, unit=post.nic, queue=post.qp)
        self._ports.post(self._number, doorbell, request)

    def _fail(self, status: Status, culprit: int) -> None:
        if self._status is Status.OK:
            self._status, self._culprit = status, culprit

    def _report_if_drained(self) -> None:
        if self.running and not self._requests:
            self.running = False
            self._stamps = self._stamps or [self._clock.now]
            report = pe.Report(self._status, self._culprit, self._stamps, self._loaded)
            self._clock.after(self._ports.host_cycles, partial(self._report, report))

    def _access_cycles(self, addr: int, length: int = SEMAPHORE_BYTES) -> int:
        return latency_cycles(self._ports.topology, addr) + max(0, length - 1) // LINE_BYTES

    def _word(self, addr: int) -> int:
        return int.from_bytes(self._memory.read(addr, SEMAPHORE_BYTES), "little")

    def _add(self, addr: int, value: int) -> None:
        total = (self._word(addr) + value) % (1 << 8 * SEMAPHORE_BYTES)
        self._memory.write(addr, total.to_bytes(SEMAPHORE_BYTES, "little"))
