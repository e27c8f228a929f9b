"""The time of the PE models on the reference: each step takes at least its cycles."""

from collections.abc import Callable

from msgengine.tb.models.pe import Call
from msgengine.tb.reference.order import Order


class PeClock:
    def __init__(self, order: Order) -> None:
        self._order = order

    @property
    def now(self) -> int:
        return self._order.now

    def after(self, cycles: int, call: Call) -> None:
        self._order.timeline.at(self.now + cycles, 0, self._order.sometime, "pe", call)

    def when(self, condition: Callable[[], bool], period: int, call: Call) -> None:
        self._order.when(condition, call)
