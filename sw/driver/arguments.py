"""Whether buffers suit a program."""

from collections.abc import Sequence

from msgengine.hw.abi.wqe import ELEMENT_BYTES
from msgengine.sw.compiler import Program
from msgengine.sw.driver.buffer import Buffer
from msgengine.sw.driver.chip import Chip
from msgengine.sw.errors import UsageError
from msgengine.sw.schedule import Space
from msgengine.sw.topology import Topology


def check_buffers(
    program: Program,
    topology: Topology,
    chips: Sequence[Chip],
    inputs: Sequence[Buffer],
    outputs: Sequence[Buffer] | None,
) -> dict[Space, list[Buffer]]:
    """The buffers of each space, by rank. Raises UsageError if any is unfit."""
    if not isinstance(program, Program) or program.topology != topology:
        raise UsageError("bind takes a program that was compiled for this cluster's topology")
    if program.schedule.in_place != (outputs is None):
        kind = "in place and takes no" if program.schedule.in_place else "out of place and needs"
        raise UsageError(f"the program is {kind} outputs")
    spaces = {Space.INPUT: _check_space(program, chips, Space.INPUT, inputs)}
    if outputs is not None:
        spaces[Space.OUTPUT] = _check_space(program, chips, Space.OUTPUT, outputs)
        for source, target in zip(inputs, outputs, strict=True):
            if source is target:
                raise UsageError(f"rank {source.rank}'s output is its input; compile in place")
    return spaces


def _check_space(
    program: Program, chips: Sequence[Chip], space: Space, buffers: Sequence[Buffer]
) -> list[Buffer]:
    if not isinstance(buffers, Sequence) or len(buffers) != len(chips):
        raise UsageError(f"the {space.value}s must be a list of {len(chips)} buffers, one a rank")
    for chip, buffer in zip(chips, buffers, strict=True):
        place, size = f"rank {chip.rank}'s {space.value}", program.size(chip.rank, space)
        if not isinstance(buffer, Buffer) or buffer._chip is not chip or buffer._freed:
            raise UsageError(f"{place} is not a live buffer of that rank")
        if buffer.size != size:
            raise UsageError(f"{place} has {buffer.size} bytes, but the program needs {size}")
        if buffer.addr % ELEMENT_BYTES[program.dtype]:
            raise UsageError(f"{place} at {buffer.addr:#x} is not aligned to its elements")
    return list(buffers)
