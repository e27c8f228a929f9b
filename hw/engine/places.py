"""Shares the places of one unit among the contexts."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.lib.arbiter import RoundRobin
from msgengine.hw.lib.queues import count


class Places(wiring.Component):
    """Counts free places, and keeps the last one for each context that wants it, in turn.

    The turn among all contexts is not enough. A context that keeps issuing to another unit keeps
    moving it, so at a full unit every freed place would go to that context's neighbours.

    `taken` has a bit for the context that takes a place in this cycle. `room` comes from
    flip-flops; the last place is offered 2 cycles after it is first wanted.
    """

    wanted: Signal
    taken: Signal
    freed: Signal
    room: Signal
    in_use: Signal
    busy: Signal

    def __init__(self, places: int, contexts: int) -> None:
        self._places = places
        super().__init__(
            {
                "wanted": In(contexts),
                "taken": In(contexts),
                "freed": In(1),
                "room": Out(contexts),
                "in_use": Out(1),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        contexts = len(self.room)
        free = Signal(range(self._places + 1), init=self._places)
        count(m, free, up=self.freed, down=self.taken.any())

        m.submodules.turn = turn = RoundRobin(contexts)
        favoured = Signal(contexts)
        served = Signal(contexts)
        m.d.sync += [turn.requests.eq(self.wanted), served.eq(self.taken)]
        m.d.comb += turn.advance.eq(~(favoured & turn.requests & ~served).any())
        with m.If(turn.advance):
            m.d.sync += favoured.eq(turn.grant)

        with m.If(free > 1):
            m.d.comb += self.room.eq(-1)
        with m.Elif(free == 1):
            m.d.comb += self.room.eq(favoured & ~served)
        m.d.comb += [
            self.in_use.eq(free != self._places),
            self.busy.eq(turn.advance & (turn.requests | favoured).any()),
        ]
        return m
