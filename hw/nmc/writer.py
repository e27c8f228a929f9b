"""The result port: gathers result beats into write bursts."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.config import Config
from msgengine.hw.lib.axi import AxiSignature
from msgengine.hw.lib.queues import Queue, SramQueue, count, fire, pulses
from msgengine.hw.nmc.bursts import WRITE_BURST_BEATS, burst_layout, drive_address
from msgengine.hw.nmc.job import MARKS, place_layout, receipt_layout, result_layout, strobes
from msgengine.hw.nmc.pipeline import wire

_RESULT_BEATS = 4 * WRITE_BURST_BEATS
_ADDRESSES = 4
_LOW = exact_log2(WRITE_BURST_BEATS)


class Writer(wiring.Component):
    """Takes one `place` a cycle, and later a `result` for each that is not empty.

    A place is taken only when its result has room in the buffer, so the lanes never stall. A burst
    starts only when its last place has been taken: from then on its data waits for no read. A
    failed result is written with no strobes. `verdict` has the marks of a command's last result.
    """

    place: stream.Interface
    result: stream.Interface
    receipt: stream.Interface
    verdict: stream.Interface
    aw: stream.Interface
    w: stream.Interface

    def __init__(self, config: Config) -> None:
        self._config = config
        bus = AxiSignature(config.nmc_bytes, read=False).members
        super().__init__(
            {
                "place": In(stream.Signature(place_layout(config))),
                "result": In(pulses(result_layout(config))),
                "receipt": Out(stream.Signature(receipt_layout(config))),
                "verdict": Out(pulses(MARKS)),
                "aw": bus["aw"],
                "w": bus["w"],
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        place, receipt = self.place.payload, self.receipt.payload
        writing = wire(m, "writing", fire(self.place) & ~place.empty)
        reserved = Signal(range(_RESULT_BEATS + 1))
        count(m, reserved, up=writing, down=fire(self.w))
        address_fits = self._addresses(m, writing, place.ends_burst)
        has_room = wire(m, "has_room", address_fits & (reserved != _RESULT_BEATS))
        m.d.comb += [
            self.place.ready.eq(has_room & self.receipt.ready),
            self.receipt.valid.eq(self.place.valid & has_room & place.ends_burst),
            *(receipt[name].eq(place[name]) for name in receipt.shape().members),
            self.verdict.valid.eq(self.result.valid & self.result.payload.last),
            self.verdict.payload.eq(self.result.payload.marks),
        ]
        self._data(m, writing & place.ends_burst)
        return m

    def _addresses(self, m: Module, writing: Value, ends_burst: Value) -> Value:
        """Queue each burst's address at its last place. Returns whether there is room for one."""
        config, line = self._config, self.place.payload.line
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

    def _data(self, m: Module, starting: Value) -> None:
        result, w = self.result.payload, self.w
        started = Signal(range(_RESULT_BEATS + 1), name="bursts_started")
        count(m, started, up=starting, down=fire(w) & w.payload.last)
        m.submodules.results = results = SramQueue(w.payload.shape(), _RESULT_BEATS)
        m.d.comb += [
            results.i.valid.eq(self.result.valid),
            results.i.payload.data.eq(result.data),
            results.i.payload.strb.eq(Mux(result.marks.failed, 0, strobes(self._config, result))),
            results.i.payload.last.eq(result.ends_burst),
            w.valid.eq(results.o.valid & started.any()),
            w.payload.eq(results.o.payload),
            results.o.ready.eq(w.ready & started.any()),
        ]
