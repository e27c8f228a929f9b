"""Turns posted writes and link commands into operations."""

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi import posted
from msgengine.hw.abi.link import Command
from msgengine.hw.abi.posted import Kind, Target
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import RDMA_OPCODES, Opcode
from msgengine.hw.config import Config
from msgengine.hw.doorbell.layouts import (
    LINK_COMMANDS,
    STORED_REQUEST,
    Action,
    entry_bits,
    operation_layout,
    squeeze,
)
from msgengine.hw.lib.axi import POSTED
from msgengine.hw.lib.layout import view
from msgengine.hw.lib.queues import Queue


class WriteIntake(wiring.Component):
    """Decodes posted writes, in order. Latency 1; one a cycle.

    A request goes into the store in the cycle of its handshake, and only its entry number travels
    on. So no buffer holds a request that the store has no room for. A FLUSH needs no entry: when
    the store is full, it is let in one cycle after it is first offered. Nor does an INDEX, which
    is the ring reader's business and ends here. A request with a `fault` is refused with it.
    """

    writes: stream.Interface
    fault: Signal
    put: stream.Interface
    put_entry: Signal
    operations: stream.Interface

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "writes": In(POSTED),
                "fault": In(posted.COMPLETION["status"].width),
                "put": Out(stream.Signature(STORED_REQUEST)),
                "put_entry": In(entry_bits(config)),
                "operations": Out(stream.Signature(operation_layout(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.queue = queue = Queue(operation_layout(self._config), 2)
        wiring.connect(m, queue.o, wiring.flipped(self.operations))
        writes, operation = self.writes, queue.i.payload
        dest = writes.payload.dest
        opcode = view(posted.REQUEST, writes.payload.data).opcode

        is_request = Signal()
        is_index = Signal()
        qp_exists = Signal()
        needs_no_entry = Signal()
        m.d.sync += needs_no_entry.eq(writes.valid & ~writes.ready & ~is_request)
        m.d.comb += [
            is_request.eq((dest.target == Target.NIC) & (dest.kind == Kind.REQUEST)),
            is_index.eq((dest.target == Target.NIC) & (dest.kind == Kind.INDEX)),
            qp_exists.eq(dest.queue < self._config.qps_per_nic),
            writes.ready.eq(queue.i.ready & (self.put.ready | needs_no_entry)),
            queue.i.valid.eq(writes.valid & ~is_index & (self.put.ready | needs_no_entry)),
            self.put.valid.eq(writes.valid & is_request & queue.i.ready),
            self.put.payload.eq(squeeze(writes.payload.data)),
            operation.qp.eq(dest.queue),
            operation.receive.eq(opcode == Opcode.RECV),
            operation.entry.eq(self.put_entry),
        ]
        with m.If(is_request):
            m.d.comb += operation.action.eq(Action.STORE)
            with m.If(self.fault.any()):
                m.d.comb += operation.result.status.eq(self.fault)
            with m.Elif(~opcode.matches(*RDMA_OPCODES)):
                m.d.comb += operation.result.status.eq(Status.BAD_OPCODE)
            with m.Elif(~qp_exists):
                m.d.comb += operation.result.status.eq(Status.BAD_QP)
        with m.Elif((dest.target == Target.NIC) & (dest.kind == Kind.FLUSH) & qp_exists):
            m.d.comb += operation.action.eq(Action.FLUSH)
        return m


_ACTIONS = {
    Command.CLOSE: Action.CLOSE,
    Command.PULL_SEND: Action.PULL_SEND,
    Command.RESUME: Action.RESUME,
    Command.REWIND: Action.REWIND,
    Command.PULL_RECV: Action.PULL_RECV,
    Command.COMPLETE_SEND: Action.COMPLETE,
    Command.COMPLETE_RECV: Action.COMPLETE,
}


class CommandIntake(wiring.Component):
    """Decodes link commands, in order. Latency 1; one a cycle."""

    commands: stream.Interface
    operations: stream.Interface

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "commands": In(LINK_COMMANDS),
                "operations": Out(stream.Signature(operation_layout(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.queue = queue = Queue(operation_layout(self._config), 2)
        wiring.connect(m, queue.o, wiring.flipped(self.operations))
        command, operation = self.commands.payload.data, queue.i.payload
        m.d.comb += [
            queue.i.valid.eq(self.commands.valid),
            self.commands.ready.eq(queue.i.ready),
            operation.qp.eq(command.qp),
            operation.receive.eq(command.command.matches(Command.PULL_RECV, Command.COMPLETE_RECV)),
        ]
        with m.Switch(command.command):
            with m.Case(Command.OPEN):
                with m.If(command.qp < self._config.qps_per_nic):
                    m.d.comb += operation.action.eq(Action.OPEN)
            for code, action in _ACTIONS.items():
                with m.Case(code):
                    m.d.comb += operation.action.eq(action)
        with m.If(command.command.matches(Command.COMPLETE_SEND, Command.COMPLETE_RECV)):
            m.d.comb += [
                operation.result.status.eq(command.status),
                operation.result.length.eq(Mux(command.status == Status.OK, command.length, 0)),
            ]
        with m.If(command.command == Command.COMPLETE_RECV):
            m.d.comb += [
                operation.result.has_imm.eq(command.has_imm),
                operation.result.imm.eq(command.imm),
            ]
        return m
