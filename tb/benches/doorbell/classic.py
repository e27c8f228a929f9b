"""The classic doorbell: an INDEX is posted, and the unit reads the request from memory."""

from collections import deque
from collections.abc import Sequence

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.link import Answer, Command
from msgengine.hw.abi.posted import ADDRESS, INDEX, REQUEST, Kind
from msgengine.hw.abi.registers import DoorbellRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import FULL, SMALL, Config
from msgengine.tb.benches.doorbell.protocol import random_rounds
from msgengine.tb.benches.doorbell.rig import DOORBELL, SMALL_DOORBELL, Rig, address
from msgengine.tb.benches.doorbell.scoreboard import Transfer, answer, completion
from msgengine.tb.models.memory import Memory
from msgengine.tb.simulators.axi_memory import AxiMemory
from msgengine.tb.testkit import AxiMonitor, ChannelMonitor, Run, case
from msgengine.tb.testkit.resets import Resets

_RINGS = (1 << 32) - 3 * LINE_BYTES
"""So that adding an index carries past bit 32."""
_REPLY = REQUEST["reply_to"].mask | REQUEST["tag"].mask


class ClassicRig(Rig):
    """Sends `share` of the requests through memory.

    To the scoreboard, each of those is a REQUEST that is written when its data is taken.
    """

    QUIET_CYCLES = 12

    def __init__(
        self,
        run: Run,
        config: Config,
        numbers: Sequence[int],
        *,
        stall: float = 0,
        latency: int,
        share: float = 1,
    ) -> None:
        super().__init__(run, config, numbers, stall=stall)
        self.share = share
        self.unwritten = False
        self.indexes = 0
        self.met_full_store = False
        self.index_cycles: list[int] = []
        self._memory = Memory()
        self._unread: deque[Transfer] = deque()
        self.ring = AxiMemory(run, "m_axi_ring", self._memory, latency=latency, stall=stall)
        AxiMonitor(run, "m_axi_ring")
        ChannelMonitor(run, "m_axi_ring_r", lambda _: self._on_data())

    async def open(self, *numbers: int) -> None:
        await self.registers.write(Registers.RINGS, value=_RINGS + LINE_BYTES - 1)
        await super().open(*numbers)

    def entry(self, index: int) -> range:
        return range(_RINGS + index * LINE_BYTES, _RINGS + (index + 1) * LINE_BYTES)

    def ring_doorbell(self, qp: int, request: int) -> None:
        if self.run.random.random() >= self.share:
            super().ring_doorbell(qp, request)
            return
        # Where a REQUEST has its reply, an entry may hold anything.
        entry = request ^ self.run.random.getrandbits(REQUEST.bits) & _REPLY
        self._memory.write(self.entry(self.indexes).start, entry.to_bytes(LINE_BYTES, "little"))
        opcode = REQUEST["opcode"].get(request)
        message = INDEX.pack(index=self.indexes, opcode=opcode, unwritten=self.unwritten)
        self.indexes += 1
        self._unread.append((address(Kind.REQUEST, qp), request))
        self.posted.send(address(Kind.INDEX, qp), message | request & _REPLY)

    def is_moving(self) -> bool:
        """`busy` cannot tell: it is low during a read, and high while one waits for an entry."""
        dut = self.run.dut
        has_room = len(self.written_tags) - len(self.completions) < self.config.doorbell_entries
        offers = dut.m_axis_tvalid, dut.m_axis_link_tvalid, dut.m_axi_ring_arvalid
        under_way = len(self.index_cycles) > self.indexes - len(self._unread)
        reading = under_way and (has_room or not dut.m_axi_ring_rvalid.value)
        self.met_full_store |= under_way and not reading
        return bool(any(offer.value for offer in offers) or reading or self.is_sending())

    def _on_write(self, dest: int, message: int) -> None:
        if ADDRESS["kind"].get(dest) == Kind.INDEX:
            self.index_cycles.append(self.run.cycle)
        else:
            super()._on_write(dest, message)

    def _on_data(self) -> None:
        super()._on_write(*self._unread.popleft())


@case(SMALL_DOORBELL, cycles=60_000, each={"smooth": 0.0, "stalled": 0.5})
async def classic_random(run: Run, stall: float) -> None:
    """Indexes among express writes, flushes and commands, in a store that is often full."""
    numbers = range(SMALL.qps_per_nic)
    rig = ClassicRig(run, SMALL, numbers, stall=stall, latency=9, share=0.7)
    await random_rounds(rig, numbers, run.size(100, icarus=10))
    assert await rig.registers.value(Registers.MEMORY_READS) == rig.indexes > 0
    assert rig.met_full_store or run.shrunk


@case(SMALL_DOORBELL, cycles=10_000)
async def reset_amid_requests(run: Run) -> None:
    """A reset of one cycle, in the middle of such traffic, leaves no trace."""
    numbers, resets = range(SMALL.qps_per_nic), Resets(run, Registers)
    for _ in range(run.size(5, icarus=2)):
        rig = ClassicRig(run, SMALL, numbers, stall=0.2, latency=9, share=0.5)
        traffic = random_rounds(rig, numbers, 1000)
        await resets.interrupt(rig.registers, traffic, rig.answers, after=15)


@case(DOORBELL, cycles=1_000, each={"near": 1, "far": 100})
async def classic_latency_and_rate(run: Run, latency: int) -> None:
    """The figures of docs/blocks/doorbell.md. Reads overlap, so the latency is paid once."""
    rig, count = ClassicRig(run, FULL, [5], latency=latency), 20
    rig.command(Command.PULL_SEND)
    await rig.open(5)
    requests = [rig.request(5, Opcode.SEND) for _ in range(count)]
    assert await rig.settle() == ([answer(Answer.SEND, 5, requests[0])], [])
    assert rig.link_out.cycles[0] - rig.index_cycles[0] == latency + 9
    assert rig.write_cycles == [rig.write_cycles[0] + 2 * n for n in range(count)]
    assert [request for _, request in rig.writes] == requests
    await rig.finish()


@case(
    SMALL_DOORBELL,
    cycles=500,
    each={"unread": Status.READ_ERROR, "unwritten": Status.WRITE_ERROR},
)
async def classic_fault_flushes_its_qp(run: Run, status: Status) -> None:
    """A lost request completes with the cause, and the next cannot be sent in its place."""
    rig = ClassicRig(run, SMALL, [1, 2], latency=5)
    for _ in range(2):
        rig.command(Command.PULL_SEND)
    await rig.open(1, 2)
    if status is Status.READ_ERROR:
        rig.ring.faulty.append(rig.entry(0))
    rig.unwritten = status is Status.WRITE_ERROR
    lost = rig.request(1, Opcode.SEND)
    rig.unwritten = False
    following, other = rig.request(1, Opcode.SEND), rig.request(2, Opcode.WRITE)
    await run.until(lambda: len(rig.answers) == 3)
    assert rig.completions == [completion(lost, status)]
    assert rig.answers == [
        answer(Answer.FLUSH_WANTED, 1),
        answer(Answer.SEND, 1, following),
        answer(Answer.SEND, 2, other),
    ]
    assert await rig.registers.value(Registers.OCCUPANCY) == 2


@case(SMALL_DOORBELL, cycles=1_000)
async def classic_flush_overtakes(run: Run) -> None:
    """A FLUSH does not wait for a read, and the request that it passed still completes."""
    rig = ClassicRig(run, SMALL, [3], latency=200)
    await rig.open(3)
    request = rig.request(3, Opcode.RECV)
    rig.posted.send(address(Kind.FLUSH, 3))
    await run.until(lambda: rig.answers)
    await run.cycles(5)
    assert not run.dut.busy.value, "a read under way needs no clock"
    rig.command(Command.CLOSE, 3)
    assert await rig.settle() == (
        [answer(Answer.FLUSH_WANTED, 3), answer(Answer.CLOSED, 3)],
        [completion(request, Status.QP_CLOSED)],
    )
    await rig.finish()
