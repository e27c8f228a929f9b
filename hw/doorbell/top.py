"""The doorbell unit's top, which only wires its parts."""

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from msgengine.hw.abi.format import NEVER
from msgengine.hw.config import Config
from msgengine.hw.doorbell.executor import Executor
from msgengine.hw.doorbell.intake import CommandIntake, WriteIntake
from msgengine.hw.doorbell.layouts import LINK_ANSWERS, LINK_COMMANDS
from msgengine.hw.doorbell.monitor import Monitor
from msgengine.hw.doorbell.outlets import Outlets
from msgengine.hw.doorbell.ring_reader import RING_READS, RingReader
from msgengine.hw.doorbell.scheduler import Scheduler
from msgengine.hw.doorbell.store import Store
from msgengine.hw.lib.axi import AxiPort
from msgengine.hw.lib.queues import fire
from msgengine.hw.lib.sleep import TOP_PORTS


class Doorbell(wiring.Component):
    """Holds one NIC's RDMA requests from the write that brings them until they complete.

    `s_axis` takes REQUEST, INDEX and FLUSH, and `m_axis` gives COMPLETION. Only an INDEX makes it
    read memory. The link ports speak `hw.abi.link` with the transport. One operation runs a cycle;
    docs/blocks/doorbell.md has the latencies and the reasons to stall.
    """

    now: Signal
    busy: Signal
    wake_at: Signal
    events: data.View
    s_axil: AxiPort
    s_axis: stream.Interface
    m_axis: stream.Interface
    s_axis_link: stream.Interface
    m_axis_link: stream.Interface
    m_axi_ring: AxiPort

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                **TOP_PORTS,
                "s_axis_link": In(LINK_COMMANDS),
                "m_axis_link": Out(LINK_ANSWERS),
                "m_axi_ring": Out(RING_READS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.ring_reader = ring = RingReader(self._config)
        m.submodules.writes = writes = WriteIntake(self._config)
        m.submodules.commands = commands = CommandIntake(self._config)
        m.submodules.store = store = Store(self._config)
        m.submodules.scheduler = scheduler = Scheduler(self._config)
        m.submodules.executor = executor = Executor(self._config)
        m.submodules.outlets = outlets = Outlets(self._config)
        m.submodules.monitor = monitor = Monitor(self._config)

        connect(m, flipped(self.s_axis), ring.i)
        connect(m, ring.m_axi, flipped(self.m_axi_ring))
        connect(m, ring.o, writes.writes)
        connect(m, flipped(self.s_axis_link), commands.commands)
        connect(m, writes.put, store.put)
        connect(m, writes.operations, scheduler.writes)
        connect(m, commands.operations, scheduler.commands)
        connect(m, scheduler.chosen, executor.operations)
        connect(m, executor.turns, scheduler.turns)
        connect(m, executor.access, store.access)
        connect(m, executor.answers, outlets.answers)
        connect(m, executor.answers, monitor.answers)
        connect(m, outlets.link, flipped(self.m_axis_link))
        connect(m, outlets.completions, flipped(self.m_axis))
        connect(m, flipped(self.s_axil), monitor.bus)

        # The write-back cycle also covers the second cycle of each queue in a RAM.
        has_work = Cat(
            ring.busy,
            writes.operations.valid,
            commands.operations.valid,
            scheduler.chosen.valid,
            executor.busy,
            self.m_axis.valid,
            self.m_axis_link.valid,
            monitor.busy,
        )
        m.d.comb += [
            ring.base.eq(monitor.rings),
            writes.fault.eq(ring.fault),
            writes.put_entry.eq(store.put_entry),
            scheduler.room.eq(outlets.room),
            scheduler.send_owed.eq(executor.send_owed),
            executor.completion_room.eq(outlets.room.completion),
            outlets.will_complete.eq(executor.access.valid & executor.access.payload.release),
            outlets.outcome.eq(executor.outcome),
            outlets.request.eq(store.request),
            monitor.now.eq(self.now),
            monitor.request_written.eq(fire(store.put)),
            monitor.memory_read.eq(fire(self.m_axi_ring.ar)),
            monitor.occupancy.eq(store.occupancy),
            monitor.outcome.eq(executor.outcome),
            monitor.request.eq(store.request),
            self.events.eq(monitor.events),
            self.busy.eq(has_work.any()),
            self.wake_at.eq(NEVER),
        ]
        return m
