"""A top's time input, and a check of its sleep outputs."""

from msgengine.hw.abi.format import NEVER
from msgengine.tb.testkit.run import Run


class TopClock:
    """Drives `now` from `start`, and fails the case if the top stirs on an edge it did not ask for.

    `skip(cycles)` lets that much time pass with no edges, as soon as and as far as the top's sleep
    outputs allow. So a case can wait out a long timer in a few cycles.
    """

    def __init__(self, run: Run, start: int = 0) -> None:
        self.now = start
        self.to_skip = 0
        self._run = run
        valids = {name: way for name, way in run.ports.items() if name.endswith("valid")}
        self._inputs = [run.dut[name] for name, way in valids.items() if way == "input"]
        self._outputs = [run.dut[name] for name, way in valids.items() if way == "output"]
        self._asleep_until: int | None = None
        run.dut.now.value = start
        run.each_cycle(self._step)

    async def skip(self, cycles: int) -> None:
        self.to_skip = cycles
        await self._run.until(lambda: not self.to_skip)

    def _step(self) -> None:
        dut = self._run.dut
        wake_at = None if dut.busy.value else int(dut.wake_at.value)
        if self._asleep_until is not None:
            assert wake_at == self._asleep_until, "the top changed on an edge that it did not need"
        self._asleep_until = None
        step = 1
        if wake_at is not None:
            assert not any(port.value for port in self._outputs), "an offer while busy is low"
            if wake_at != self.now and not any(port.value for port in self._inputs):
                self._asleep_until = wake_at
                step = max(1, min(self.to_skip, (wake_at - self.now) & NEVER))
        self.to_skip = max(0, self.to_skip - step)
        self.now = (self.now + step) & NEVER
        dut.now.value = self.now
