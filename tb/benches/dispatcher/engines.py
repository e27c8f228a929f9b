"""Stands in for the engines, and checks every LAUNCH and ABORT."""

from collections import defaultdict, deque
from collections.abc import Callable

from msgengine.hw.abi.packet import DESCRIPTOR
from msgengine.hw.abi.posted import ADDRESS, DONE, LAUNCH, Kind, Target
from msgengine.hw.abi.status import Status
from msgengine.tb.benches.dispatcher.packets import Packet, Place
from msgengine.tb.models.timeline import Timeline
from msgengine.tb.testkit import Run


def to_stream(kind: int, stream: int) -> int:
    return ADDRESS.pack(kind=kind, target=Target.DISPATCHER, queue=stream)


class Engines:
    """A subgraph runs for its `cycles`, or stops a little after an ABORT."""

    def __init__(self, run: Run, send: Callable[[int, int], None]) -> None:
        self.launches: list[tuple[int, int]] = []  # stream and position
        self.reports: list[tuple[int, int, int]] = []  # stream, position and status
        self._run, self._send = run, send
        self._expected: dict[int, tuple[Packet, int]] = {}  # by the descriptor's bits
        self._latest: dict[Place, tuple[Packet, int]] = {}
        self._stopped: set[int] = set()
        self._in_flight: defaultdict[tuple[int, int], deque[tuple[Packet, int]]] = defaultdict(
            deque
        )
        self._timeline = Timeline()
        run.each_cycle(lambda: self._timeline.run_until(run.cycle))

    def expect(self, packet: Packet) -> None:
        for position, subgraph in enumerate(packet.launchable):
            self._expected[subgraph.word] = packet, position

    def take(self, address: dict[str, int], message: int) -> None:
        place = address["unit"], address["queue"]
        if address["kind"] == Kind.LAUNCH:
            self._launch(place, message)
            return
        assert address["kind"] == Kind.ABORT, address
        packet, position = self._latest[place]
        subgraph = packet.subgraphs[position]
        subgraph.aborts += 1
        assert packet.advances_epoch and subgraph.aborts == 1, f"a needless ABORT for {place}"
        self._after(self._run.random.randint(1, 6), packet, position, Status.ABORTED)

    def stop(self, packet: Packet, position: int, status: int) -> None:
        """Post the subgraph's DONE, unless that has been done."""
        subgraph = packet.subgraphs[position]
        if subgraph.word not in self._stopped:
            self._stopped.add(subgraph.word)
            subgraph.flags = self._random_flags()
            message = DONE.pack(
                **subgraph.flags,
                status=status,
                engine=subgraph.engine,
                context=subgraph.context,
                subgraph=position,
                wqe_index=subgraph.wqe_index,
            )
            write = to_stream(Kind.DONE, packet.stream), message
            self._in_flight[write].append((packet, position))
            self._send(*write)

    def _random_flags(self) -> dict[str, int]:
        rng = self._run.random
        overflow, invalid = rng.choice([(0, 0)] * 5 + [(0, 1), (1, 0), (1, 1)])
        index = rng.getrandbits(24) if overflow or invalid else 0
        return {"overflow": overflow, "invalid": invalid, "flagged_wqe_index": index}

    def note_delivery(self, address: int, message: int) -> None:
        """The dispatcher has taken a posted write."""
        if senders := self._in_flight.get((address, message)):
            packet, position = senders.popleft()
            subgraph, status = packet.subgraphs[position], DONE["status"].get(message)
            subgraph.done_cycle = self._run.cycle
            self.reports.append((packet.stream, position, status))
            if status and not packet.first_report:
                packet.first_report = (status, *subgraph.place, position, subgraph.wqe_index)

    def _launch(self, place: Place, message: int) -> None:
        word = message & ~DESCRIPTOR.reserved_mask
        assert word in self._expected, f"an unexpected LAUNCH: {LAUNCH.unpack(message)}"
        packet, position = self._expected.pop(word)
        subgraph = packet.subgraphs[position]
        reply_to = to_stream(Kind.DONE, packet.stream)
        assert message == word | LAUNCH.pack(subgraph=position, reply_to=reply_to)
        assert place == subgraph.place
        assert not packet.record, "a LAUNCH after its packet retired"
        assert position == 0 or packet.subgraphs[position - 1].launch_cycle, "out of order"
        if earlier := self._latest.get(place):
            assert earlier[0].subgraphs[earlier[1]].done_cycle, f"{place} is still running"
        self._latest[place] = packet, position
        subgraph.launch_cycle = self._run.cycle
        self.launches.append((packet.stream, position))
        if subgraph.cycles is not None:
            self._after(subgraph.cycles, packet, position, subgraph.status)

    def _after(self, cycles: int, packet: Packet, position: int, status: int) -> None:
        self._timeline.at(self._run.cycle + cycles, 0, self.stop, packet, position, status)


def check_subgraphs(packet: Packet, start_cycle: int, end_cycle: int) -> None:
    """All that should have run did, between the record's two stamps."""
    ran = [each for each in packet.subgraphs if each.launch_cycle]
    assert packet.first_report or ran == packet.launchable, "a subgraph was never launched"
    for each in ran:
        assert each.launch_cycle and each.done_cycle, f"{each.place} outlived its packet"
        assert start_cycle < each.launch_cycle < each.done_cycle < end_cycle
