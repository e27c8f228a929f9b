"""The transport between reference doorbell units, with no engine."""

import itertools
from collections import defaultdict
from functools import partial

import pytest

from msgengine.hw.abi.posted import ADDRESS, COMPLETION, REQUEST, Kind
from msgengine.hw.abi.status import Status
from msgengine.sw.device import Endpoint, Region
from msgengine.sw.topology import Topology
from msgengine.tb.models.memory import Memory
from msgengine.tb.models.timeline import Timeline
from msgengine.tb.models.transport import Transport
from msgengine.tb.reference.doorbell import Doorbell


class Network:
    """One NIC a rank. Key 1 covers each rank's first GiB. Commands take `delay` cycles."""

    def __init__(self, ranks=2, delay=0, **timing):
        self.topology = Topology(ranks, nics=1, **timing)
        self.memories = [Memory() for _ in range(ranks)]
        self.transport = Transport(self.topology, self.memories, self._on_command)
        self.doorbells = [
            Doorbell(partial(self._on_answer, rank), partial(self._on_completion, rank))
            for rank in range(ranks)
        ]
        self.completions = defaultdict(list)  # by rank and QP
        self.commands = []
        self.answers = []
        self._delay = delay
        self._timeline = Timeline()
        self._tags = itertools.count()
        for rank in range(ranks):
            self.transport.add_region(rank, Region(1, 0, 1 << 30))

    @property
    def now(self):
        return int(self._timeline.now)

    def connect(self, a=0, b=1, qp=0, epoch=0):
        ends = Endpoint(a, 0, qp), Endpoint(b, 0, qp)
        self.transport.connect(*ends, epoch)
        self.transport.connect(*reversed(ends), epoch)
        self.run(until=lambda: self.transport.settled)
        assert self.transport.settled

    def post(self, rank, opcode, qp=0, **fields):
        fields = {"lkey": 1, "rkey": 1, "reply_to": qp, "tag": next(self._tags), **fields}
        address = ADDRESS.pack(kind=Kind.REQUEST, queue=qp)
        self.doorbells[rank].write(address, REQUEST.pack(opcode=opcode, **fields))

    def flush(self, rank, qp=0):
        self.doorbells[rank].write(ADDRESS.pack(kind=Kind.FLUSH, queue=qp), 0)

    def run(self, cycles=10**7, until=lambda: False):
        """Stop early when nothing more can happen, and say whether that was so."""
        end = self.now + cycles
        while not until():
            due = {self._timeline.next_cycle, self.transport.next_cycle} - {None}
            if not due:
                return True
            cycle = min(*due, end)
            self._timeline.run_until(cycle)
            self.transport.run_until(cycle)
            if cycle == end:
                break
        return False

    def statuses(self, rank, qp=0):
        return [Status(each["status"]) for each in self.completions[rank, qp]]

    def _on_command(self, cycle, rank, nic, command):
        self.commands.append((cycle, rank, command))
        self._timeline.at(cycle + self._delay, 0, self.doorbells[rank].command, command)

    def _on_answer(self, rank, answer, request):
        self.answers.append((self.now, rank, answer, request))
        self.transport.answer(self.now, rank, 0, answer, request)

    def _on_completion(self, rank, qp, message):
        self.completions[rank, qp].append({**COMPLETION.unpack(message), "cycle": self.now})


@pytest.fixture
def make_network():
    return Network


@pytest.fixture
def network():
    """Two ranks at the default timing, with QP 0 connected."""
    network = Network()
    network.connect()
    return network
