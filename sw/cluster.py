"""A simulated cluster, with a method for each collective."""

import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from msgengine.hw.abi.memory import HBM
from msgengine.hw.abi.wqe import DataType, Operator
from msgengine.hw.config import FULL
from msgengine.sw.algorithms import find_algorithm
from msgengine.sw.checks import whole_number
from msgengine.sw.compiler import Program, compile_schedule
from msgengine.sw.device import Simulation
from msgengine.sw.driver import Buffer, DeviceError, Driver, Stream
from msgengine.sw.driver.driver import STREAM_CONTEXTS
from msgengine.sw.elements import NUMPY_TYPES, Array, TypeLike, element_type, operator
from msgengine.sw.errors import UsageError
from msgengine.sw.schedule import Collective, Space
from msgengine.sw.schedule.collective import find_collective
from msgengine.sw.simulators import DEFAULT_SIMULATOR, TopologyLike, start_simulation
from msgengine.sw.topology import Topology
from msgengine.sw.waves import Waves


@dataclass(frozen=True)
class Result:
    """What one collective gave, and what it took."""

    outputs: list[Array] = field(repr=False)
    """One array a rank."""
    sim: str
    algorithm: str
    cycles: int | None
    """From the host's doorbell write to its word of the last completion record. None if the
    simulator is untimed."""
    time_us: float | None
    wall_s: float
    """Real time spent simulating those cycles."""
    host_accesses_during_run: int
    cross_rack_bytes: int
    """Payload that went from one rack to another, summed over both directions."""


class Cluster:
    """`ranks` chips on one simulator. Close it, or use it in a `with` statement.

    `sim` is a simulator's name, or a `Simulation` to take over, with its own topology and seed.
    `topology` is a `Topology` or the path of its file; `ranks` and `engines` override it.
    """

    def __init__(
        self,
        ranks: int | None = None,
        sim: str | Simulation = DEFAULT_SIMULATOR,
        *,
        topology: TopologyLike = None,
        engines: int | None = None,
        seed: int = 0,
        waves: Waves | None = None,
    ) -> None:
        if not isinstance(sim, Simulation):
            sim = start_simulation(sim, ranks, engines, seed, topology, waves)
        elif waves:
            raise UsageError("a Simulation gets its waves when it is made, by `with_waves`")
        elif ranks not in (None, sim.topology.ranks) or topology or engines is not None or seed:
            raise UsageError(f"this Simulation sets the engines, seed and {len(sim.devices)} ranks")
        self.topology = sim.topology
        self.ranks = sim.topology.ranks
        self.sim = sim.name
        self.driver = Driver(sim)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the simulator. Closing twice is harmless."""
        self.driver.close()

    def all_reduce(
        self,
        arrays: Iterable[ArrayLike],
        op: str = "sum",
        algorithm: str = "auto",
        in_place: bool = False,
    ) -> Result:
        """Give every rank the reduction of all ranks' arrays, element by element.

        `in_place` is about device memory. The caller's arrays never change.
        """
        inputs = matching_arrays(arrays, self.ranks)
        count, dtype = inputs[0].size, inputs[0].dtype
        program = self.compile(
            "all_reduce", count, dtype, op=op, algorithm=algorithm, in_place=in_place
        )
        result = self._run(program, inputs)
        return replace(result, outputs=[each.reshape(inputs[0].shape) for each in result.outputs])

    def compile(
        self,
        collective: str,
        count: int,
        dtype: TypeLike,
        *,
        op: str = "sum",
        algorithm: str = "auto",
        in_place: bool = False,
        contexts: int = STREAM_CONTEXTS,
    ) -> Program:
        """A collective over `count` elements, for a stream with at least `contexts` contexts.

        Recent programs are cached.
        """
        found = find_collective(collective)
        if not isinstance(in_place, bool | np.bool_):
            raise UsageError(f"in_place must be True or False, not {in_place!r}")
        name, _ = find_algorithm(found, algorithm)
        count = whole_number("count", count, most=len(HBM))
        arithmetic = element_type(dtype), operator(op)
        contexts = whole_number("contexts", contexts, 1, FULL.contexts)
        return _compile(self.topology, contexts, found, name, bool(in_place), count, *arithmetic)

    @cached_property
    def _stream(self) -> Stream:
        return self.driver.stream()

    def _run(self, program: Program, arrays: Sequence[Array]) -> Result:
        simulation = self.driver.simulation
        simulation.check_job_size(self.topology, program.size(0, Space.INPUT))
        with ExitStack() as cleanup:
            inputs = self._allocate(program, Space.INPUT, cleanup)
            in_place = program.schedule.in_place
            outputs = None if in_place else self._allocate(program, Space.OUTPUT, cleanup)
            for buffer, array in zip(inputs, arrays, strict=True):
                buffer.write(array)
            work = self._stream.bind(program, inputs, outputs)
            cleanup.callback(work.free)

            before = simulation.traffic()
            self._stream.enqueue(work)
            started = time.perf_counter()
            cycles = self._wait()
            wall_s = time.perf_counter() - started
            results = [buffer.read(NUMPY_TYPES[program.dtype]) for buffer in outputs or inputs]
            after = simulation.traffic()
        time_us = None if cycles is None else cycles / self.topology.clock_ghz / 1000
        accesses = after.host_accesses_during_run - before.host_accesses_during_run
        crossed = after.cross_rack_bytes - before.cross_rack_bytes
        name = program.algorithm
        return Result(results, self.sim, name, cycles, time_us, wall_s, accesses, crossed)

    def _wait(self) -> int | None:
        try:
            return self._stream.wait().cycles
        except DeviceError:
            raise
        except BaseException:
            self.close()  # An interrupted or crashed simulator is in no state to go on.
            raise

    def _allocate(self, program: Program, space: Space, cleanup: ExitStack) -> list[Buffer]:
        buffers = []
        for rank in range(self.ranks):
            buffers.append(self.driver.allocate(rank, program.size(rank, space)))
            cleanup.callback(buffers[-1].free)
        return buffers


def matching_arrays(
    arrays: Iterable[ArrayLike], ranks: int, files: Sequence[str] = ()
) -> list[Array]:
    """One array a rank, all of one shape and of one type that the engine has."""
    try:
        listed = [np.asanyarray(array) for array in arrays]
    except (TypeError, ValueError) as error:
        raise UsageError(f"expected a list of arrays, one a rank: {error}") from None
    if len(listed) != ranks:
        raise UsageError(f"expected {ranks} arrays, one a rank, but got {len(listed)}")
    if any(np.ma.is_masked(array) for array in listed):
        raise UsageError("masked elements have no value to reduce; fill them first")
    kinds = [f"{array.dtype.name} of shape {array.shape}" for array in listed]
    names = [f"rank {rank} ({files[rank]})" if files else f"rank {rank}" for rank in range(ranks)]
    for name, kind in zip(names, kinds, strict=True):
        if kind != kinds[0]:
            raise UsageError(f"ranks disagree: {names[0]} has {kinds[0]}, but {name} has {kind}")
    dtype = NUMPY_TYPES[element_type(listed[0].dtype)]
    return [np.asarray(array, dtype) for array in listed]


@lru_cache(maxsize=64)
def _compile(
    topology: Topology,
    contexts: int,
    collective: Collective,
    algorithm: str,
    in_place: bool,
    count: int,
    dtype: DataType,
    op: Operator,
) -> Program:
    schedule = find_algorithm(collective, algorithm)[1](topology.ranks, in_place)
    return compile_schedule(schedule, algorithm, count, dtype, op, topology, contexts)
