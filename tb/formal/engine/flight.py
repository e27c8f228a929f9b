"""Which WQEs are in flight, by the harness's own account."""

from typing import Any

from amaranth import Cat, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.utils import exact_log2

from msgengine.hw.abi.events import Lane
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import Config
from msgengine.hw.engine.layouts import Unit
from msgengine.hw.lib.sleep import EVENTS
from msgengine.tb.formal.engine.supply import Subgraph, Supply
from msgengine.tb.formal.harness import Harness


class Flight:
    """Sets of WQEs have a bit for each tag, which is a context and a slot of its window.

    A WQE is `flying` from its issue to its COMPLETION event. Its `age` is how many places back it
    is from the next to issue.
    """

    def __init__(self, h: Harness, config: Config, supply: Supply) -> None:
        self._h, self._window = h, config.window
        self._size = size = config.contexts * config.window
        self.slot_bits = low = exact_log2(config.window)
        self.events: Any = h.view(EVENTS, "monitor.happening")  # the port, a cycle early
        event = self.events[Lane.COMPLETION]
        self.retired = self.one(
            event.valid, Cat(event.index[:low], event.queue[: exact_log2(size) - low])
        )
        self.new = h.wire(
            Cat(
                self.one(each.issue & (each.unit != Unit.NONE.value), each.issued[:low])[
                    : config.window
                ]
                for each in supply.subgraphs
            )
        )
        self.flying = self.between("flying", self.new, self.retired)
        self.units, self.ages, fences, waits = [], [], [], []
        for tag, new in enumerate(self.new):
            each = supply.subgraphs[tag >> low]
            self.units.append(h.latest(each.unit, new, f"unit{tag}"))
            fences.append(h.latest(each.next.fence, new, f"fence{tag}"))
            waits.append(h.latest(each.next.opcode == Opcode.WAIT, new, f"wait{tag}"))
            self.ages.append(age := Signal(low + 2, name=f"age{tag}"))
            h.m.d.sync += age.eq(Mux(new, 1, age + each.issue))
        self.fences, self.waits = Cat(fences), Cat(waits)

    def one(self, valid: ValueLike, tag: ValueLike) -> Any:
        """The set with just `tag`, or the empty one."""
        return self._h.wire(Mux(valid, 1 << Value.cast(tag), 0)[: self._size])

    def between(self, name: str, start: ValueLike, end: ValueLike) -> Any:
        """The WQEs that have been in `start` and not yet in `end`."""
        members = Signal(self._size, name=name)
        self._h.m.d.sync += members.eq(members & ~Value.cast(end) | start)
        return members

    def of(self, *units: Unit) -> Any:
        return self._h.wire(Cat(unit.matches(*(u.value for u in units)) for unit in self.units))

    def within(self, each: Subgraph, members: Any) -> Any:
        """One context's part of a set, or of a list by tag."""
        return members[each.number * self._window : (each.number + 1) * self._window]
