"""Joins the sequencer to the NMC."""

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import Config
from msgengine.hw.engine.layouts import Layouts, Unit, element_bytes_log2, extent_bytes
from msgengine.hw.lib.queues import fire
from msgengine.hw.nmc.command import command_layout, done_layout


class NmcPort(wiring.Component):
    """Turns a WQE into a command, with latency 1, and the command's end into a completion.

    The sequencer counts the NMC's places, so a command is never stalled.
    """

    issued: data.View
    strobe: Signal
    command: stream.Interface
    done: stream.Interface
    completion: stream.Interface
    freed: Signal

    def __init__(self, config: Config) -> None:
        layouts = Layouts(config)
        super().__init__(
            {
                "issued": In(layouts.issued),
                "strobe": In(1),
                "command": Out(stream.Signature(command_layout(config))),
                "done": In(stream.Signature(done_layout(config))),
                "completion": Out(stream.Signature(layouts.completion)),
                "freed": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        wqe, command = self.issued.wqe, self.command.payload
        length = extent_bytes(m, wqe, element_bytes_log2(m, wqe))
        m.d.sync += self.command.valid.eq(self.strobe)
        with m.If(self.strobe):
            m.d.sync += [
                command.tag.eq(self.issued.tag),
                command["copy"].eq(wqe.opcode == Opcode.COPY),
                command.dtype.eq(wqe.dtype),
                command.op.eq(wqe.op),
                command.dst.eq(wqe.dst),
                command.src_a.eq(wqe.src_a),  # the same bits as a COPY's `src`
                command.src_b.eq(wqe.src_b),
                command.length.eq(length),
                command.sources.eq(wqe.sources),
                command.stride.eq(wqe.stride),
                command.scale.eq(wqe.scale),
            ]

        m.d.comb += [
            self.completion.valid.eq(self.done.valid),
            self.completion.payload.tag.eq(self.done.payload.tag),
            self.completion.payload.status.eq(self.done.payload.status),
            self.completion.payload.flags.overflow.eq(self.done.payload.overflow),
            self.completion.payload.flags.invalid.eq(self.done.payload.invalid),
            self.completion.payload.unit.eq(Unit.NMC),
            self.done.ready.eq(self.completion.ready),
            self.freed.eq(fire(self.done)),
        ]
        return m
