"""The result port: gathers result beats into write bursts."""

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.config import Config
from msgengine.hw.lib.axi import AxiSignature
from msgengine.hw.lib.queues import Queue, SramQueue, count, fire
from msgengine.hw.nmc.bursts import WRITE_BURST_BEATS, burst_layout, drive_address
from msgengine.hw.nmc.job import receipt_layout, step_layout
from msgengine.hw.nmc.pipeline import delay, occupancy, wire

_RESULT_BEATS = 2 * WRITE_BURST_BEATS
_ADDRESSES = 4
_LOW = exact_log2(WRITE_BURST_BEATS)


class Writer(wiring.Component):
    """Takes one step a cycle, and its `result` exactly `latency` cycles later.

    A step is taken only when its result has a place in the buffer, so the lanes never stall. A
    burst starts only when its last step has been taken: from then on its data waits for no read.
    A failed step is written with no strobes. `active` is high in a cycle in which a step moves.
    """

    step: stream.Interface
    result: Signal
    receipt: stream.Interface
    aw: stream.Interface
    w: stream.Interface
    active: Signal

    def __init__(self, config: Config, latency: int) -> None:
        self._config = config
        self._latency = latency
        bus = AxiSignature(config.nmc_bytes, read=False).members
        super().__init__(
            {
                "step": In(stream.Signature(step_layout(config))),
                "result": In(8 * config.nmc_bytes),
                "receipt": Out(stream.Signature(receipt_layout(config))),
                "aw": bus["aw"],
                "w": bus["w"],
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        step = self.step.payload
        receipt = self.receipt.payload
        writing = wire(m, "writing", fire(self.step) & ~step.empty)
        ends_burst = wire(m, "ends_burst", step.last | step.line[:_LOW].all())
        reserved = Signal(range(_RESULT_BEATS + 1))
        count(m, reserved, up=writing, down=fire(self.w))
        address_fits = self._addresses(m, writing, ends_burst)
        has_room = wire(m, "has_room", address_fits & (reserved != _RESULT_BEATS))
        m.d.comb += [
            self.step.ready.eq(has_room & self.receipt.ready),
            self.receipt.valid.eq(self.step.valid & has_room & ends_burst),
            *(receipt[name].eq(step[name]) for name in receipt.shape().members),
        ]
        in_lanes = occupancy(m, writing, self._latency, "in_lanes")
        self._data(m, in_lanes[-1], writing & ends_burst, ends_burst)
        m.d.comb += self.active.eq(fire(self.step) | in_lanes.any())
        return m

    def _addresses(self, m: Module, writing: Value, ends_burst: Value) -> Value:
        """Queue each burst's address at its last step. Returns whether there is room for one."""
        config, line = self._config, self.step.payload.line
        burst = burst_layout(config, WRITE_BURST_BEATS)
        m.submodules.addresses = addresses = Queue(burst, _ADDRESSES)
        earlier_beats = Signal(_LOW)
        with m.If(writing):
            m.d.sync += earlier_beats.eq(Mux(ends_burst, 0, earlier_beats + 1))
        drive_address(m, self.aw, addresses.o.payload, config)
        m.d.comb += [
            addresses.i.valid.eq(writing & ends_burst),
            addresses.i.payload.line[:_LOW].eq(line[:_LOW] - earlier_beats),
            addresses.i.payload.line[_LOW:].eq(line[_LOW:]),
            addresses.i.payload.more_beats.eq(earlier_beats),
            self.aw.valid.eq(addresses.o.valid),
            addresses.o.ready.eq(self.aw.ready),
        ]
        return addresses.i.ready

    def _data(self, m: Module, arriving: Value, starting: Value, ends_burst: Value) -> None:
        step, w = self.step.payload, self.w
        first_byte, last_byte, failed, last = (
            delay(m, value, self._latency, name)
            for name, value in {
                "first_byte": step.first_byte,
                "last_byte": step.last_byte,
                "failed": step.failed,
                "ends_burst": ends_burst,
            }.items()
        )
        every_byte = ~Const(0, len(w.payload.strb))
        strobes = (every_byte << first_byte) & (every_byte >> ~last_byte)
        started = Signal(range(_RESULT_BEATS + 1), name="bursts_started")
        count(m, started, up=starting, down=fire(w) & w.payload.last)
        m.submodules.results = results = SramQueue(w.payload.shape(), _RESULT_BEATS)
        m.d.comb += [
            results.i.valid.eq(arriving),
            results.i.payload.data.eq(self.result),
            results.i.payload.strb.eq(Mux(failed, 0, strobes)),
            results.i.payload.last.eq(last),
            w.valid.eq(results.o.valid & started.any()),
            w.payload.eq(results.o.payload),
            results.o.ready.eq(w.ready & started.any()),
        ]
