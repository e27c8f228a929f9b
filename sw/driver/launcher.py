"""Binds PE programs to QPs, and starts them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import accumulate

import numpy as np

from msgengine.hw.abi.format import VERSION
from msgengine.hw.abi.wqe import SEMAPHORE_BYTES, WQES, Opcode
from msgengine.sw import pe
from msgengine.sw.device import Simulation
from msgengine.sw.driver.buffer import Buffer
from msgengine.sw.driver.chip import Chip
from msgengine.sw.driver.connections import Connections
from msgengine.sw.driver.launch import Launch, Lowered
from msgengine.sw.driver.pe_program import PeProgram, Write
from msgengine.sw.errors import UsageError


class Launcher:
    """Gives each PE QPs of its own, so that one's error closes no other's."""

    def __init__(
        self, simulation: Simulation, chips: Sequence[Chip], allocate: Callable[..., Buffer]
    ) -> None:
        self._simulation = simulation
        self._chips = chips
        self._allocate = allocate
        self._connections = defaultdict[tuple[int, int], Connections](lambda: Connections(chips))
        self._busy: set[tuple[int, int]] = set()

    def launch(self, programs: Sequence[PeProgram]) -> Launch:
        with ExitStack() as held:
            for program in programs:
                self._claim(program, held)
            lowered = [self._lower(program, held) for program in programs]
            if any(each.connections.opened for each in lowered):
                self._simulation.settle()
            for each in lowered:
                rank, number = each.place
                self._chips[rank].device.start_pe(number, each.instructions)
            launch = Launch(self._simulation, self._chips, lowered, held.pop_all())

        def stop() -> None:
            launch._stop("Its trigger's stream failed.")

        for trigger in {trigger for program in programs for trigger in program._triggers}:
            trigger._before_reset.append(stop)
            launch._held.callback(trigger._before_reset.remove, stop)
        return launch

    def _claim(self, program: PeProgram, held: ExitStack) -> None:
        if not isinstance(program, PeProgram) or program._chip not in self._chips:
            raise UsageError(f"launch takes this cluster's PE programs, not {program!r}")
        place, name = (program.rank, program.pe), f"PE {program.pe} of rank {program.rank}"
        if place in self._busy:
            raise UsageError(f"{name} has a program already; wait for it, or use another PE")
        self._busy.add(place)
        held.callback(self._busy.remove, place)
        for buffer in program._buffers:
            if buffer._freed:
                raise UsageError(f"{name} uses {buffer}, which has been freed")
            buffer._count_use(+1)
            held.callback(buffer._count_use, -1)

    def _lower(self, program: PeProgram, held: ExitStack) -> Lowered:
        rank, steps = program.rank, list(program._steps)
        connections = self._connections[rank, program.pe]
        writes = [part for step in steps for part in step.parts if isinstance(part, Write)]
        if connections.outdated:
            connections.reset()
        ends = {}
        for target, nic in sorted({(write.target, write.nic) for write in writes}):
            number, _ = connections.hold(rank, target, nic, 0)
            held.callback(connections.release, rank, target, nic, 0)
            ends[target, nic] = self._chips[rank].endpoints[number]
        values = sorted({write.value for write in writes if write.value is not None})
        sources = self._stage(rank, values, held)

        def lower(part: pe.Instruction | Write) -> pe.Instruction:
            if not isinstance(part, Write):
                return part
            fields = {**part.fields, **sources.get(part.value, {})}
            wqe = WQES[Opcode.WRITE].encode(opcode=Opcode.WRITE, version=VERSION, **fields)
            end = ends[part.target, part.nic]  # on another NIC, if that one is drained
            return pe.Post(end.nic, end.qp, wqe)

        instructions = [lower(part) for step in steps for part in step.parts]
        bounds = [0, *accumulate(len(step.parts) for step in steps)]
        return Lowered((rank, program.pe), steps, instructions, bounds, connections)

    def _stage(
        self, rank: int, values: list[int], held: ExitStack
    ) -> dict[int | None, dict[str, int]]:
        """A WRITE carries no data of its own, so the program's signal values are put in SRAM."""
        if not values:
            return {}
        table = self._allocate(rank, len(values) * SEMAPHORE_BYTES, memory="sram")
        held.callback(table.free)
        table.write(np.array(values, np.uint64))
        return {
            value: {"local_addr": table.addr + index * SEMAPHORE_BYTES, "lkey": table.key}
            for index, value in enumerate(values)
        }
