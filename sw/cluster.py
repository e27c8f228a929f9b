"""A simulated cluster, with a method for each collective."""

import os
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Self

from msgengine.sw.device import Simulation
from msgengine.sw.driver import Driver, Stream
from msgengine.sw.driver.driver import DOORBELLS, SEQUENCERS
from msgengine.sw.errors import UsageError
from msgengine.sw.execution import Result
from msgengine.sw.faults import read_fault
from msgengine.sw.group import Group
from msgengine.sw.names import choose_name
from msgengine.sw.simulators import DEFAULT_SIMULATOR, TopologyLike, start_simulation
from msgengine.sw.waves import Waves

__all__ = ["Cluster", "Result"]


class Cluster(Group):
    """`ranks` chips on one simulator. Close it, or use it in a `with` statement.

    `sim` is a simulator's name, or a `Simulation` to take over, with its own topology and seed.
    `topology` is a `Topology` or the path of its file; `ranks` and `engines` override it.
    `doorbell` is "express" or "classic", and `sequencer` is "hardware" or "firmware".
    """

    def __init__(
        self,
        ranks: int | None = None,
        sim: str | Simulation = DEFAULT_SIMULATOR,
        *,
        topology: TopologyLike = None,
        engines: int | None = None,
        seed: int = 0,
        doorbell: str = "express",
        sequencer: str = "hardware",
        waves: Waves | str | os.PathLike[str] | None = None,
    ) -> None:
        self.doorbell = choose_name("doorbell", doorbell, DOORBELLS)
        self.sequencer = choose_name("sequencer", sequencer, SEQUENCERS)
        if isinstance(waves, str | os.PathLike):
            waves = Waves(Path(waves))
        if not isinstance(waves, Waves | None):
            raise UsageError(f"waves is a file's path or a Waves, not {waves!r}")
        if not isinstance(sim, Simulation):
            sim = start_simulation(sim, ranks, engines, seed, topology, waves)
        elif waves:
            raise UsageError("a Simulation gets its waves when it is made, by `with_waves`")
        elif ranks not in (None, sim.topology.ranks) or topology or engines is not None or seed:
            raise UsageError(f"this Simulation sets the engines, seed and {len(sim.devices)} ranks")
        self.sim = sim.name
        super().__init__(Driver(sim), tuple(range(sim.topology.ranks)), lambda: self._stream)
        with ExitStack() as undo:
            undo.callback(self.close)  # The caller never gets this cluster, so cannot.
            if self.doorbell == "classic":
                self.driver.use_classic_doorbell()
            if self.sequencer == "firmware":
                self.driver.use_firmware_sequencer()
            undo.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def inject(self, fault: str, **options: float | str | None) -> None:
        """Have a fault happen, such as "loss:rate=0.01", or "dead_nic" with `rank=1, nic=0`.

        Its times count from the next submission. docs/faults.md lists the kinds.
        """
        self.driver.chip(0).require_open()
        self.driver.simulation.inject(read_fault(fault, self.topology, **options))

    def repair(self) -> None:
        """End every injected fault. A NIC that has died stays drained until it is restored."""
        self.driver.examine()
        self.driver.simulation.repair()
        self.driver.examine()

    def strikes(self) -> list[tuple[str, int]]:
        """Each injected fault, and how often it has struck."""
        return self.driver.simulation.strikes()

    def close(self) -> None:
        """Stop the simulator. Closing twice is harmless."""
        self.driver.close()

    @cached_property
    def _stream(self) -> Stream:
        return self.driver.stream()
