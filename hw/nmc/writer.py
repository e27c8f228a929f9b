"""The result port: gathers result beats into write bursts."""

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.config import Config
from msgengine.hw.lib.axi import AxiSignature, full_width_bursts
from msgengine.hw.lib.queues import Queue, SramQueue, count, fire
from msgengine.hw.nmc.command import tag_bits
from msgengine.hw.nmc.job import line_bits, offset_bits, step_layout
from msgengine.hw.nmc.pipeline import delay, occupancy

WRITE_BURST_BEATS = 8
"""A burst waits for its last operands. At this length the lanes' latency hides that wait."""

_RESULT_BEATS = 2 * WRITE_BURST_BEATS
_ADDRESSES = 4
_LOW = exact_log2(WRITE_BURST_BEATS)


def receipt_layout(config: Config) -> data.StructLayout:
    """One write burst that awaits its response, or an empty command, which awaits nothing."""
    return data.StructLayout({"tag": tag_bits(config), "empty": 1, "last": 1, "failed": 1})


class Writer(wiring.Component):
    """Takes one step a cycle, and its `result` exactly `latency` cycles later.

    A step is taken only when its result has a place in the buffer, so the lanes never stall. A
    burst starts only when its last step has been taken: from then on its data waits for no read.
    A failed step is written with no strobes.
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
        writing, ends_burst = Signal(), Signal()
        reserved = Signal(range(_RESULT_BEATS + 1))
        count(m, reserved, up=writing, down=fire(self.w))
        has_room = (reserved != _RESULT_BEATS) & self._addresses(m, writing, ends_burst)
        m.d.comb += [
            ends_burst.eq(step.last | step.line[:_LOW].all()),
            self.step.ready.eq(has_room & self.receipt.ready),
            writing.eq(fire(self.step) & ~step.empty),
            self.receipt.valid.eq(self.step.valid & has_room & ends_burst),
            *(
                self.receipt.payload[name].eq(step[name])
                for name, _ in self.receipt.payload.shape()
            ),
        ]
        in_lanes = occupancy(m, writing, self._latency, "in_lanes")
        self._data(m, in_lanes[-1], writing & ends_burst, ends_burst)
        m.d.comb += self.active.eq(fire(self.step) | in_lanes.any())
        return m

    def _addresses(self, m: Module, writing: Value, ends_burst: Value) -> Value:
        """Queue each burst's address at its last step. Returns whether there is room for one."""
        config, line = self._config, self.step.payload.line
        burst = data.StructLayout({"line": line_bits(config), "more_beats": _LOW})
        m.submodules.addresses = addresses = Queue(burst, _ADDRESSES)
        earlier_beats = Signal(_LOW)
        with m.If(writing):
            m.d.sync += earlier_beats.eq(Mux(ends_burst, 0, earlier_beats + 1))
        full_width_bursts(m, self.aw, config.nmc_bytes)
        m.d.comb += [
            addresses.i.valid.eq(writing & ends_burst),
            addresses.i.payload.line[:_LOW].eq(line[:_LOW] - earlier_beats),
            addresses.i.payload.line[_LOW:].eq(line[_LOW:]),
            addresses.i.payload.more_beats.eq(earlier_beats),
            self.aw.valid.eq(addresses.o.valid),
            self.aw.payload.addr.eq(addresses.o.payload.line << offset_bits(config)),
            self.aw.payload.len.eq(addresses.o.payload.more_beats),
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
        every_byte = Const(-1, len(w.payload.strb)).as_unsigned()
        strobes = every_byte << first_byte & every_byte >> ~last_byte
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
