"""What a case is handed: its random stream, its clock and a place for its figures."""

import random
from collections.abc import Callable
from typing import Any, TypeVar

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, Event, Timer

T = TypeVar("T")

_RESET_CYCLES = 4


class HostRun:
    """One run of one case. `random` depends on the seed and the case's name, and nothing else."""

    def __init__(self, name: str, sim: str, seed: int) -> None:
        self.sim = sim
        self.random = random.Random(f"{seed}/{name}")
        self.figures: dict[str, float] = {}
        self.shrunk = False

    def size(self, full: T, *, icarus: T) -> T:
        """`full`, or the smaller `icarus` on that simulator, where the summary then says so."""
        if self.sim != "icarus":
            return full
        self.shrunk = True
        return icarus

    def report(self, name: str, value: float) -> None:
        """Put a measured figure in the summary and the JUnit file. Name its unit in `name`."""
        self.figures[name] = float(value)

    def fork_random(self) -> random.Random:
        """A random stream of its own, for something that draws once a cycle."""
        return random.Random(self.random.getrandbits(64))


class Run(HostRun):
    """One run of a case under cocotb. Rising edge n of the clock is at n nanoseconds.

    Everything happens at rising edges: a read gives the value from before the edge, and a write
    is seen by the next. Drivers and monitors are plain functions that one task calls at each
    edge, which costs a fraction of a task for each.
    """

    def __init__(self, name: str, sim: str, seed: int, dut: Any, ports: dict[str, str]) -> None:
        super().__init__(name, sim, seed)
        self.dut = dut
        self.ports = ports  # name to "input" or "output"
        self._steps: list[Callable[[], None]] = []
        self._final_checks: list[Callable[[], None]] = []
        self._dismissals: list[Callable[[], None]] = []
        self._waiting: list[tuple[Callable[[], object], Event]] = []
        self._ticking = False

    @property
    def cycle(self) -> int:
        """The number of the latest rising edge."""
        return int(get_sim_time("ns"))

    async def cycles(self, count: int = 1) -> None:
        """Wait for `count` rising edges."""
        if count:
            await ClockCycles(self.dut.clk, count)

    async def until(self, condition: Callable[[], object]) -> None:
        """Return once `condition()` holds: now, or at an edge after drivers and monitors ran."""
        if not condition():
            met = Event()
            self._waiting.append((condition, met))
            self._start_ticking()
            await met.wait()

    def each_cycle(self, step: Callable[[], None]) -> None:
        """Call `step` at every rising edge from the next one on."""
        self._steps.append(step)
        self._start_ticking()

    def at_end(self, check: Callable[[], None]) -> None:
        """Call `check` when the case has returned."""
        self._final_checks.append(check)

    def at_reset(self, dismiss: Callable[[], None]) -> None:
        """Have `reset` call `dismiss`, which stops a driver that has tasks of its own."""
        self._dismissals.append(dismiss)

    def drive_now(self, start: int = 0) -> None:
        """Make the input `now` read `start + run.cycle` at every edge, wrapping at its width."""
        now = self.dut.now
        mask = (1 << len(now)) - 1

        def step() -> None:
            now.value = (start + self.cycle + 1) & mask

        step()
        self.each_cycle(step)

    async def power_on(self) -> None:
        """Drive every input low, start the clock and reset the design. The runner calls this."""
        self.dut.clk.value = 0
        self._drive_reset()
        await Timer(1, "ns")
        Clock(self.dut.clk, 1, "ns", impl="gpi").start()
        await self.cycles(_RESET_CYCLES)
        self.dut.rst.value = 0

    async def reset(self) -> None:
        """Reset the design for one cycle. Every driver, monitor and final check so far is gone."""
        for dismiss in self._dismissals:
            dismiss()
        for each in self._dismissals, self._steps, self._final_checks, self._waiting:
            each.clear()
        self._drive_reset()
        await self.cycles(1)
        self.dut.rst.value = 0

    def finish(self) -> None:
        """Run the checks given to `at_end`. The runner calls this."""
        for check in self._final_checks:
            check()

    def _drive_reset(self) -> None:
        for name, direction in self.ports.items():
            if direction == "input" and name != "clk":
                self.dut[name].value = int(name == "rst")

    def _start_ticking(self) -> None:
        if not self._ticking:
            self._ticking = True
            cocotb.start_soon(self._tick())

    async def _tick(self) -> None:
        edge = self.dut.clk.rising_edge
        while True:
            await edge
            for step in self._steps:
                step()
            for waiter in [waiter for waiter in self._waiting if waiter[0]()]:
                self._waiting.remove(waiter)
                waiter[1].set()
