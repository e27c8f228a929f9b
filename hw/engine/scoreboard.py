"""Decides when a context's next WQE may issue."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.registers import EngineRegisters, Stall
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import INDEX_BITS
from msgengine.hw.config import Config
from msgengine.hw.engine.layouts import Layouts, Unit, is_remote
from msgengine.hw.lib.queues import count, pulses

ROOM = data.StructLayout({"router": 1, "nmc": 1})
"""Which of the units that contexts share can take one more WQE."""

_FLOW_CONTROL = (Stall.WAIT, Stall.FENCE, Stall.WQE_SYNC, Stall.RX_SYNC, Stall.SYNC)

STALL_BITS = EngineRegisters.CONTEXT_STATUS.format["stall"].width


class Scoreboard(wiring.Component):
    """Tracks the WQEs in flight. `ready` follows an issue or a completion by one cycle.

    WQE `i` takes slot `i % window`, and cannot issue until that slot is free. So any WQE more than
    a window back is complete, and `wqe_sync` only has to test one bit of `pending`.

    While `by_firmware`, it issues what is `posted` and has a slot and room. It still works out the
    flow-control fields, but only to name the `stall`.
    """

    clear: Signal
    head: data.View
    head_valid: Signal
    by_firmware: Signal
    posted: Signal
    room: data.View
    issue: Signal
    completion: stream.Interface
    unblocked: Signal
    ready: Signal
    stall: Signal
    completed: Signal
    issued: Signal
    pending: Signal
    unwatched: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        layouts = Layouts(config)
        self._slot = layouts.tag["slot"].shape
        super().__init__(
            {
                "clear": In(1),
                "head": In(layouts.control),
                "head_valid": In(1),
                "by_firmware": In(1),
                "posted": In(1),
                "room": In(ROOM),
                "issue": In(1),
                "completion": In(pulses(layouts.completion)),
                "unblocked": Out(1),  # the head lacks nothing but room
                "ready": Out(1),
                "stall": Out(STALL_BITS),
                "completed": Out(1),  # the completion is for a WQE that is in flight
                "issued": Out(INDEX_BITS),
                "pending": Out(config.window),
                "unwatched": Out(1),  # the watchdog must not run
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        window, head, completion = self._config.window, self.head, self.completion.payload
        slot = Signal(self._slot)
        # Any block can post a completion, so one from outside counts only for an RDMA WQE.
        remote = Signal(window)
        in_flight = self.pending.bit_select(completion.tag.slot, 1)
        same_side = remote.bit_select(completion.tag.slot, 1) == is_remote(completion.unit)
        m.d.comb += [
            slot.eq(self.issued),
            self.completed.eq(self.completion.valid & in_flight & same_side),
        ]

        takes_slot = Signal()
        taken = Signal(window)
        freed = Signal(window)
        m.d.comb += takes_slot.eq(self.issue & (head.unit != Unit.NONE))
        with m.If(takes_slot):
            m.d.comb += taken.eq(1 << slot)
        with m.If(self.completed):
            m.d.comb += freed.eq(1 << completion.tag.slot)
        m.d.sync += self.pending.eq(self.pending & ~freed | taken)
        m.d.sync += remote.eq(Mux(is_remote(head.unit), remote | taken, remote & ~taken))
        with m.If(self.issue):
            m.d.sync += self.issued.eq(self.issued + 1)

        receives = self._in_flight(m, Unit.RECV, window)
        in_nmc = self._in_flight(m, Unit.NMC, window)
        in_semaphore = self._in_flight(m, Unit.SEMAPHORE, 1)
        in_core = self._in_flight(m, Unit.CORE, 1)

        fenced = Signal()
        waiting = Signal()
        endless_wait = Signal()
        fence_slot = Signal(self._slot)
        with m.If(takes_slot & head.fence):
            m.d.sync += [
                fenced.eq(1),
                fence_slot.eq(slot),
                waiting.eq(head.is_wait),
                endless_wait.eq(head.no_watchdog),
            ]
        with m.Elif(self.completed & (completion.tag.slot == fence_slot)):
            m.d.sync += [fenced.eq(0), waiting.eq(0), endless_wait.eq(0)]
        # The NMC always finishes, however long this context's work or another's takes.
        # A CALL has a limit of its own.
        next_for_nmc = Signal()
        m.d.sync += next_for_nmc.eq(self.unblocked & (head.unit == Unit.NMC))
        m.d.comb += self.unwatched.eq(endless_wait | in_nmc.any() | next_for_nmc | in_core)

        with m.If(self.clear):
            levels = (self.issued, receives, in_nmc, in_semaphore, in_core)
            m.d.sync += [level.eq(0) for level in levels]

        has_room = Signal()
        with m.Switch(head.unit):
            with m.Case(Unit.SEND, Unit.RECV):
                m.d.comb += has_room.eq(self.room.router)
            with m.Case(Unit.NMC):
                m.d.comb += has_room.eq(self.room.nmc)
            with m.Case(Unit.SEMAPHORE):
                m.d.comb += has_room.eq(~in_semaphore)
            with m.Case(Unit.CORE):
                m.d.comb += has_room.eq(~in_core)
            with m.Default():
                m.d.comb += has_room.eq(1)

        self._decide(
            m,
            {
                Stall.WAIT: waiting,
                Stall.FETCH: ~self.head_valid,
                Stall.FENCE: fenced,
                Stall.WQE_SYNC: head.has_dependency & self.pending.bit_select(head.dependency, 1),
                Stall.RX_SYNC: head.rx_sync & receives.any(),
                Stall.SYNC: head.sync & self.pending.any(),
                Stall.WINDOW: self.pending.bit_select(slot, 1),
                Stall.FIRMWARE: self.by_firmware & ~self.posted,
                Stall.UNIT: ~has_room,
            },
        )
        return m

    def _in_flight(self, m: Module, unit: Unit, most: int) -> Signal:
        level = Signal(range(most + 1), name=f"{unit.name.lower()}_in_flight")
        up = self.issue & (self.head.unit == unit)
        count(m, level, up=up, down=self.completed & (self.completion.payload.unit == unit))
        return level

    def _decide(self, m: Module, causes: dict[Stall, Value]) -> None:
        """The first cause that holds is the one reported."""
        holds = {cause: Signal(name=f"stalled_by_{cause.name.lower()}") for cause in causes}
        for cause in reversed(causes):
            m.d.comb += holds[cause].eq(causes[cause])
            with m.If(holds[cause]):
                m.d.comb += self.stall.eq(cause)
        no_room = holds.pop(Stall.UNIT)
        ordered = Cat(holds.pop(cause) for cause in _FLOW_CONTROL).any() & ~self.by_firmware
        held = Cat(ordered, *holds.values()).any()
        m.d.comb += [
            self.unblocked.eq(~held & (self.head.status == Status.OK)),
            self.ready.eq(self.unblocked & ~no_room),
        ]
