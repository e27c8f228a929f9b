"""Checks of what callers pass: ranks, NICs, programs, and whether buffers suit those."""

from collections.abc import Sequence

from msgengine.hw.abi.wqe import ELEMENT_BYTES
from msgengine.sw.checks import whole_number
from msgengine.sw.compiler import Program
from msgengine.sw.driver.buffer import Buffer
from msgengine.sw.driver.chip import Chip
from msgengine.sw.errors import UsageError
from msgengine.sw.schedule import Space
from msgengine.sw.topology import Topology


def agreed_program(programs: Program | Sequence[Program], topology: Topology) -> Program:
    """The one program, which may come as a list of each rank's own."""
    listed = programs if isinstance(programs, Sequence) else [programs]
    if not listed or any(not isinstance(p, Program) or p.topology != topology for p in listed):
        raise UsageError("bind takes a program that was compiled for this cluster's topology")
    first = listed[0]
    if listed is programs and len(listed) != len(first.group):
        raise UsageError(f"expected {len(first.group)} programs, one a rank, not {len(listed)}")
    for rank, program in zip(first.group, listed, strict=False):
        theirs = program.terms()
        for term, value in first.terms().items():
            if theirs[term] != value:
                raise UsageError(
                    f"ranks disagree on the {term}: rank {first.group[0]} has {value}, "
                    f"but rank {rank} has {theirs[term]}"
                )
    return first


def check_buffers(
    program: Program,
    chips: Sequence[Chip],
    inputs: Sequence[Buffer],
    outputs: Sequence[Buffer] | None,
) -> dict[Space, list[Buffer]]:
    """The buffers of each space, for the chips of its group. Raises UsageError if any is unfit."""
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
    sizes = [program.size(position, space) for position in range(len(chips))]
    return check_list(space.value, chips, buffers, sizes, ELEMENT_BYTES[program.dtype])


def check_list(
    name: str,
    chips: Sequence[Chip],
    buffers: Sequence[Buffer],
    sizes: Sequence[int],
    alignment: int = 1,
) -> list[Buffer]:
    """A live buffer of each chip, of its size unless that is 0."""
    if not isinstance(buffers, Sequence) or len(buffers) != len(chips):
        plural = name.removesuffix("s") + "s"
        raise UsageError(f"the {plural} must be a list of {len(chips)} buffers, one a rank")
    for chip, buffer, size in zip(chips, buffers, sizes, strict=True):
        place = f"rank {chip.rank}'s {name}"
        if not isinstance(buffer, Buffer) or buffer._chip is not chip or buffer._freed:
            raise UsageError(f"{place} is not a live buffer of that rank")
        if size and buffer.size != size:
            raise UsageError(f"{place} has {buffer.size} bytes, but the program needs {size}")
        if buffer.addr % alignment:
            raise UsageError(f"{place} at {buffer.addr:#x} is not aligned to its elements")
    return list(buffers)


def checked_rank(rank: int, chips: Sequence[Chip]) -> int:
    return whole_number("rank", rank, most=len(chips) - 1)


def checked_nic(nic: int, topology: Topology, rank: int, peer: int) -> int:
    """A NIC of `rank` that is on a network with `peer`."""
    nic = whole_number("nic", nic, most=topology.nics - 1)
    if topology.rack_of(rank) != topology.rack_of(peer) and nic not in topology.scale_out:
        raise UsageError(
            f"NIC {nic} of rank {rank} does not reach rank {peer}'s rack; "
            f"give a scale-out NIC, such as nic={topology.scale_out[0]}"
        )
    return nic
