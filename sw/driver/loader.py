"""Turns subgraphs and programs into work: WQEs in device memory, with their scratch and QPs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.packet import DESCRIPTOR, MAX_WATCHDOG_LOG2
from msgengine.sw.checks import whole_number
from msgengine.sw.compiler import Binding, Link, Program
from msgengine.sw.device import Simulation
from msgengine.sw.driver.arguments import agreed_program, check_buffers, checked_rank
from msgengine.sw.driver.buffer import Buffer
from msgengine.sw.driver.chip import Chip
from msgengine.sw.driver.connections import Connections
from msgengine.sw.driver.cores import has_call, start_cores
from msgengine.sw.driver.queue import Queue
from msgengine.sw.driver.trigger import Trigger
from msgengine.sw.driver.work import Image, Work
from msgengine.sw.errors import UsageError
from msgengine.sw.firmware import shipped_firmware
from msgengine.sw.schedule import Space
from msgengine.sw.wqe import Subgraph

WATCHDOG_LOG2 = 24
"""About 9 ms. An engine sleeps while it waits, so a long watchdog costs no simulation time."""

Wqes = Subgraph | bytes


class Loader:
    """Makes the work of one stream, for its contexts and on its connections."""

    def __init__(
        self,
        simulation: Simulation,
        chips: Sequence[Chip],
        queue: Queue,
        connections: Connections,
        allocate: Callable[..., Buffer],
    ) -> None:
        self.topology = simulation.topology
        self.chips = chips
        self.queue = queue
        self.triggers: list[Trigger] = []
        self.resets: list[Callable[[], None]] = []
        """They clear the semaphores of its triggers and its work, after a failure."""
        self._simulation = simulation
        self._connections = connections
        self._allocate = allocate

    def bind(
        self,
        program: Program | Sequence[Program],
        inputs: Sequence[Buffer],
        outputs: Sequence[Buffer] | None,
        watchdog_log2: int | None,
        trigger: Trigger | None,
    ) -> Work:
        program = agreed_program(program, self.topology)
        chips = [self.chips[rank] for rank in program.group]
        spaces = check_buffers(program, chips, inputs, outputs)
        with ExitStack() as undo:
            scratch = spaces[Space.SCRATCH] = []
            for position in range(len(chips)):
                scratch.append(self._allocate_scratch(program, position))
                undo.callback(scratch[-1].free)
            with ExitStack() as routing:
                for chip in chips:
                    routing.enter_context(chip.adding_routes())
                subgraphs = {
                    rank: self._encode_program(program, position, spaces, undo)
                    for position, rank in enumerate(program.group)
                }
            most_bytes = max(buffer.size for buffers in spaces.values() for buffer in buffers)
            watchdog_log2 = watchdog_for(watchdog_log2, trigger, most_bytes)
            work = self.load(subgraphs, watchdog_log2, trigger, trigger)
            work._resources = undo.pop_all()
        work._buffers += [buffer for buffers in spaces.values() for buffer in buffers]
        return work

    def load(
        self,
        subgraphs: Mapping[int, Wqes | Sequence[Wqes]],
        watchdog_log2: int,
        gate: Trigger | None = None,
        signal: Trigger | None = None,
    ) -> Work:
        """A packet that waits for one trigger's release, and tells one that it has ended."""
        encoded = {
            checked_rank(rank, self.chips): self._encode(rank, each)
            for rank, each in subgraphs.items()
        }
        buffers = []
        for trigger, wrap in ((gate, Trigger._gate), (signal, Trigger._signal)):
            if trigger is not None:
                if trigger not in self.triggers or trigger.buffers[0]._freed:
                    raise UsageError(f"expected a live trigger of this stream, not {trigger!r}")
                encoded = {rank: wrap(trigger, rank, each) for rank, each in encoded.items()}
                buffers = list(trigger.buffers)
        self._prepare_cores(encoded)
        placements, images = self.queue.placements, {}
        with ExitStack() as undo:
            for rank, wqes in encoded.items():
                images[rank] = Image.copy_in(self.chips[rank], wqes, placements, watchdog_log2)
                undo.callback(self.chips[rank].hbm.free, images[rank].addr)
            undo.pop_all()
        work = Work(self, images)
        work._buffers = buffers
        return work

    def allocate_fast(self, rank: int, size: int) -> Buffer:
        with suppress(UsageError):  # With SRAM full, HBM is as right and only slower.
            return self._allocate(rank, size, memory="sram")
        return self._allocate(rank, size)

    def hold(
        self, group: Sequence[int], position: int, links: Iterable[Link], resources: ExitStack
    ) -> dict[Link, int]:
        qps = {}
        for link in links:
            connection = group[position], group[link.peer], link.nic, link.channel
            qps[link], _ = self._connections.hold(*connection)
            resources.callback(self._connections.release, *connection)
        return qps

    def _prepare_cores(self, subgraphs: Mapping[int, Sequence[bytes]]) -> None:
        callers = (self.chips[rank] for rank, each in subgraphs.items() if any(map(has_call, each)))
        if unready := [chip for chip in callers if chip.firmware_addr is None]:
            start_cores(self._simulation, unready, shipped_firmware())

    def _encode(self, rank: int, subgraphs: Wqes | Sequence[Wqes]) -> list[bytes]:
        listed: Sequence[Any] = subgraphs if isinstance(subgraphs, list | tuple) else [subgraphs]
        if not all(isinstance(each, Subgraph | bytes | bytearray) for each in listed):
            raise UsageError(f"rank {rank}: a subgraph must be a Subgraph or bytes")
        if len(listed) > (room := len(self.queue.placements)):
            raise UsageError(
                f"rank {rank} has {len(listed)} subgraphs, but this stream runs {room} at once; "
                "make a stream with more contexts"
            )
        encoded = [bytes(each) for each in listed]
        for index, wqes in enumerate(encoded):
            place = f"rank {rank}, subgraph {index}"
            if len(wqes) % LINE_BYTES:
                raise UsageError(f"{place}: {len(wqes)} bytes are not WQEs of {LINE_BYTES} bytes")
            whole_number(f"{place}: WQEs", len(wqes) // LINE_BYTES, most=DESCRIPTOR["wqes"].max)
        return encoded

    def _allocate_scratch(self, program: Program, position: int) -> Buffer:
        allocate = self.allocate_fast if program.scratch_in_sram else self._allocate
        return allocate(program.group[position], program.size(position, Space.SCRATCH))

    def _encode_program(
        self,
        program: Program,
        position: int,
        spaces: Mapping[Space, Sequence[Buffer]],
        resources: ExitStack,
    ) -> list[Subgraph]:
        qps = self.hold(program.group, position, program.links(position), resources)
        addresses = {space: buffers[position].addr for space, buffers in spaces.items()}
        keys = {space: buffers[position].key for space, buffers in spaces.items()}
        return program.subgraphs(position, Binding(addresses, keys, qps))


def watchdog_for(given: int | None, trigger: Trigger | None, most_bytes: int = 0) -> int:
    if given is not None:
        return whole_number("watchdog_log2", given, most=MAX_WATCHDOG_LOG2)
    # Far longer than any rank can need, even at a byte a cycle.
    return 0 if trigger else max(WATCHDOG_LOG2, most_bytes.bit_length() + 1)
