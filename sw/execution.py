"""One program run once, from the host's arrays to the host's arrays."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from msgengine.hw.abi.wqe import ELEMENT_BYTES
from msgengine.sw import processes
from msgengine.sw.compiler import Program
from msgengine.sw.driver import Buffer, Completion, DeviceError, Driver, Stream, Work
from msgengine.sw.elements import NUMPY_TYPES, Array
from msgengine.sw.schedule import Space
from msgengine.sw.schedule.evaluate import Source


@dataclass(frozen=True)
class Result:
    """What one collective gave, and what it took."""

    outputs: list[Array] = field(repr=False)
    """One array a rank. It is empty where the collective gives the rank nothing."""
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
    overflow: tuple[int, ...]
    """The ranks on which finite floats were reduced to a result out of range."""
    invalid: tuple[int, ...]
    """The ranks on which floats that were not NaN were reduced to NaN."""
    output_addrs: tuple[int, ...] = field(default=(), repr=False)
    """Where each output was in its rank's memory, as waves and traces show it."""


def largest_buffer(program: Program) -> int:
    """In bytes. It is the size that nccl-tests reports."""
    ranks = range(len(program.group))
    return max(program.size(rank, space) for rank in ranks for space in (Space.INPUT, Space.OUTPUT))


def own_positions(program: Program) -> list[int]:
    """In its group, of the ranks whose memory this process holds."""
    own = processes.current().own(program.topology.ranks)
    return [position for position, rank in enumerate(program.group) if rank in own]


@contextmanager
def execute(
    driver: Driver, stream: Stream, program: Program, inputs: Sequence[Source], times: int = 1
) -> Iterator[tuple[Result, Callable[[int], Array]]]:
    """Gives a result without outputs, and a function that reads one rank's flat output.

    So only one rank's data need be in the host's memory at a time. The program is queued
    `times` times, and the result covers them all.
    """
    simulation = driver.simulation
    simulation.check_job_size(simulation.topology, largest_buffer(program))
    with ExitStack() as cleanup:
        sources, targets = allocate_buffers(driver, program, cleanup)
        for rank in own_positions(program):
            sources[rank].write(inputs[rank][:], program.span(rank, Space.INPUT).start)
        work = stream.bind(program, sources, targets)
        cleanup.callback(work.free)

        def read_output(rank: int) -> Array:
            span = program.span(rank, Space.OUTPUT)
            count = len(span) // ELEMENT_BYTES[program.dtype]
            return (targets or sources)[rank].read(NUMPY_TYPES[program.dtype], count, span.start)

        before = simulation.traffic()
        stream.enqueue(work)
        started = time.perf_counter()
        completion = _wait(driver, stream, [work] * (times - 1))
        wall_s, after, cycles = (
            time.perf_counter() - started,
            simulation.traffic(),
            completion.cycles,
        )
        records = list(enumerate(completion.records[: len(program.group)]))
        accesses = after.host_accesses_during_run - before.host_accesses_during_run
        result = Result(
            outputs=[],
            sim=simulation.name,
            algorithm=program.algorithm,
            cycles=cycles,
            time_us=None if cycles is None else program.topology.microseconds(cycles),
            wall_s=wall_s,
            host_accesses_during_run=accesses,
            cross_rack_bytes=after.cross_rack_bytes - before.cross_rack_bytes,
            overflow=tuple(rank for rank, record in records if record.overflow),
            invalid=tuple(rank for rank, record in records if record.invalid),
            output_addrs=tuple(
                buffer.addr + program.span(rank, Space.OUTPUT).start
                for rank, buffer in enumerate(targets or sources)
            ),
        )
        yield result, read_output


def _wait(driver: Driver, stream: Stream, repeats: Sequence[Work]) -> Completion:
    try:
        stream.enqueue(*repeats)
        return stream.wait()
    except DeviceError:
        raise
    except BaseException:
        driver.close()  # An interrupted or crashed simulator is in no state to go on.
        raise


def allocate_buffers(
    driver: Driver, program: Program, cleanup: ExitStack | None = None
) -> tuple[list[Buffer], list[Buffer] | None]:
    """The inputs and outputs for `Stream.bind`. Closing `cleanup` frees them."""

    def allocate(space: Space) -> list[Buffer]:
        buffers = []
        for position, rank in enumerate(program.group):
            buffers.append(driver.allocate(rank, program.size(position, space)))
            if cleanup is not None:
                cleanup.callback(buffers[-1].free)
        return buffers

    return allocate(Space.INPUT), None if program.schedule.in_place else allocate(Space.OUTPUT)
