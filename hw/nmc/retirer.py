"""Matches write responses to their bursts, and ends each command."""

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.status import Status
from msgengine.hw.config import Config
from msgengine.hw.lib.axi import AxiSignature, is_error
from msgengine.hw.lib.queues import Queue, SramQueue, fire, pulses
from msgengine.hw.nmc.bursts import WRITE_BURST_BEATS
from msgengine.hw.nmc.command import done_layout
from msgengine.hw.nmc.job import MARKS, receipt_layout
from msgengine.hw.nmc.pipeline import fields, wire


class Retirer(wiring.Component):
    """Retires one receipt a cycle, in order. `done` follows a command's last response by 1 cycle.

    It holds two receipts for each command, and enough besides for as many result beats as an
    operand buffer holds. A command's `verdict` comes with its last result, and so before the last
    response. A read error outranks a write error. `active` is high as a receipt goes.
    """

    receipt: stream.Interface
    verdict: stream.Interface
    b: stream.Interface
    done: stream.Interface
    active: Signal

    def __init__(self, config: Config) -> None:
        self._commands = config.nmc_commands
        self._depth = 2 * config.nmc_commands + config.nmc_buffer_beats // WRITE_BURST_BEATS
        super().__init__(
            {
                "receipt": In(stream.Signature(receipt_layout(config))),
                "verdict": In(pulses(MARKS)),
                "b": AxiSignature(config.nmc_bytes, read=False).members["b"],
                "done": Out(stream.Signature(done_layout(config))),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.receipts = receipts = SramQueue(self.receipt.payload.shape(), self._depth)
        m.submodules.verdicts = verdicts = SramQueue(MARKS, self._commands)
        m.submodules.ended = ended = Queue(self.done.payload.shape(), 2)
        wiring.connect(m, wiring.flipped(self.receipt), receipts.i)
        wiring.connect(m, ended.o, wiring.flipped(self.done))

        oldest = receipts.o.payload
        marks = fields(MARKS, "marks")
        failed_before = Signal()
        answered = wire(m, "answered", receipts.o.valid & (oldest.empty | self.b.valid))
        refused = ~oldest.empty & is_error(self.b.payload.resp)
        write_failed = wire(m, "write_failed", failed_before | refused)
        write_status = Mux(write_failed, Status.WRITE_ERROR, Status.OK)
        m.d.comb += [
            verdicts.i.valid.eq(self.verdict.valid),
            verdicts.i.payload.eq(self.verdict.payload),
            verdicts.o.ready.eq(fire(ended.i) & ~oldest.empty),
            marks.eq(Mux(oldest.empty, 0, verdicts.o.payload)),
            self.b.ready.eq(receipts.o.valid & ~oldest.empty & ended.i.ready),
            receipts.o.ready.eq(answered & ended.i.ready),
            ended.i.valid.eq(answered & oldest.last),
            ended.i.payload.tag.eq(oldest.tag),
            ended.i.payload.status.eq(Mux(marks.failed, Status.READ_ERROR, write_status)),
            ended.i.payload.overflow.eq(marks.flags.overflow),
            ended.i.payload.invalid.eq(marks.flags.invalid),
            self.active.eq(fire(receipts.o)),
        ]
        with m.If(fire(receipts.o)):
            m.d.sync += failed_before.eq(write_failed & ~oldest.last)
        return m
