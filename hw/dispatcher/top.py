"""The dispatcher's top, which only wires its parts."""

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from msgengine.hw.abi.format import LINE_BYTES, NEVER
from msgengine.hw.abi.packet import ENGINE_FIELD
from msgengine.hw.config import Config
from msgengine.hw.dispatcher.inbox import Inbox
from msgengine.hw.dispatcher.launcher import Launcher
from msgengine.hw.dispatcher.monitor import Monitor
from msgengine.hw.dispatcher.reader import Reader
from msgengine.hw.dispatcher.recorder import Recorder
from msgengine.hw.dispatcher.stream import Stream
from msgengine.hw.lib.arbiter import Merge, index_bits
from msgengine.hw.lib.axi import POSTED_WRITE, AxiPort, AxiSignature
from msgengine.hw.lib.sleep import TOP_PORTS


class Dispatcher(wiring.Component):
    """Runs each stream's work packets in order, and the streams independently.

    `s_axis` takes SUBMIT and DONE and is always ready; `m_axis` gives LAUNCH, ABORT and RETIRED.
    `engine_count` is a strap: the engines that are present. `active` is high while a packet has
    been submitted and has not retired. docs/blocks/dispatcher.md has the latencies and the reasons
    to stall.
    """

    now: Signal
    busy: Signal
    wake_at: Signal
    events: data.View
    s_axil: AxiPort
    s_axis: stream.Interface
    m_axis: stream.Interface
    m_axi: AxiPort
    engine_count: Signal
    active: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                **TOP_PORTS,
                "m_axi": Out(AxiSignature(LINE_BYTES, id_bits=index_bits(config.streams))),
                "engine_count": In(ENGINE_FIELD.width),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.inbox = inbox = Inbox(self._config)
        m.submodules.reader = reader = Reader(self._config)
        m.submodules.launcher = launcher = Launcher(self._config)
        m.submodules.recorder = recorder = Recorder(self._config)
        m.submodules.outbox = outbox = Merge(POSTED_WRITE, 2)
        m.submodules.monitor = monitor = Monitor(self._config)

        streams = [Stream() for _ in range(self._config.streams)]
        submit, retired = inbox.submit, recorder.retired
        for n, each in enumerate(streams):
            m.submodules[f"stream_{n}"] = each
            connect(m, each.registers, monitor.streams[n])
            connect(m, each.reads, reader.reads[n])
            connect(m, reader.packets[n], each.packet)
            connect(m, each.subgraphs, launcher.streams[n])
            connect(m, each.records, recorder.records[n])
            connect(m, each.started, monitor.started[n])
            m.d.comb += [
                each.now.eq(self.now),
                each.submit.valid.eq(submit.valid & (submit.payload.stream == n)),
                each.submit.payload.eq(submit.payload.tail),
                each.retire.eq(retired.valid & (retired.payload.stream == n)),
                reader.launching[n].eq(each.subgraphs.progress.launching),
            ]

        connect(m, flipped(self.s_axis), inbox.writes)
        connect(m, inbox.done, launcher.done)
        connect(m, inbox.done, monitor.done)
        connect(m, reader.descriptors, launcher.descriptors)
        connect(m, launcher.launched, monitor.launched)
        connect(m, recorder.retired, monitor.retired)
        connect(m, launcher.orders, outbox.i[0])
        connect(m, recorder.notices, outbox.i[1])
        connect(m, outbox.o, flipped(self.m_axis))
        connect(m, flipped(self.s_axil), monitor.bus)
        for part in (reader, recorder):
            for channel in part.memory.signature.members:
                connect(m, getattr(part.memory, channel), flipped(getattr(self.m_axi, channel)))

        understood = Cat(launcher.finished, *(each.accepted for each in streams)).any()
        has_work = Cat(
            reader.busy, launcher.busy, recorder.busy, monitor.busy, *(s.busy for s in streams)
        )
        m.d.comb += [
            reader.engine_count.eq(self.engine_count),
            monitor.engine_count.eq(self.engine_count),
            monitor.now.eq(self.now),
            monitor.finished.eq(launcher.finished),
            monitor.dropped.eq(inbox.arrived & ~understood),
            self.active.eq(monitor.active),
            self.events.eq(monitor.events),
            self.busy.eq(inbox.arrived | has_work.any() | self.m_axis.valid),
            self.wake_at.eq(NEVER),
        ]
        return m
