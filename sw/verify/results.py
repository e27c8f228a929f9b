"""Whether a run that ended has computed the job's collective."""

import math
from collections import defaultdict

from msgengine.hw.abi.wqe import Operator
from msgengine.sw.job.goal import Piece, pieces
from msgengine.sw.job.model import Goal
from msgengine.sw.verify.contents import Array, Initial, Inputs, Spoiled, members, stops
from msgengine.sw.verify.machine import Machine
from msgengine.sw.verify.problems import Findings, show_span
from msgengine.sw.verify.program import Thread

_SCALE_TOLERANCE = 1e-6
"""1/n is seldom a binary32."""


def check_results(goal: Goal, machine: Machine, findings: Findings) -> None:
    if goal.name == "barrier":
        _check_barrier(goal, machine, findings)
        return
    ranks = machine.program.job.ranks
    in_place = any(r.input.start < r.output.stop and r.output.start < r.input.stop for r in ranks)
    for position, number in enumerate(goal.group):
        rank = ranks[number]
        addr = rank.output.start
        for piece in pieces(goal, ranks, position):
            scale = 1 / len(piece.ranks) if goal.op is Operator.SCALED_SUM else 1
            _check_piece(machine, number, "output", addr, piece, scale, findings)
            addr += piece.size
        if not in_place:
            own = Piece(len(rank.input), [number], 0)
            _check_piece(machine, number, "input", rank.input.start, own, 1, findings)


def _check_piece(
    machine: Machine, rank: int, name: str, addr: int, piece: Piece, scale: float, found: Findings
) -> None:
    if not piece.size:
        return
    wanted = Inputs(sum(1 << each for each in piece.ranks), scale)
    runs = machine.memory.contents.read(rank, range(addr, addr + piece.size))
    for (start, array, shift), stop in zip(runs, stops(runs, piece.size), strict=True):
        if shift == piece.offset and _matches(array, wanted):
            continue
        writer = machine.memory.hazards[rank].last_writer(addr + start)
        message = (
            f"rank {rank}'s {name}, {show_span(range(addr + start, addr + stop))}, should hold "
            f"{_describe(wanted, piece.offset + start)}, but holds "
            f"{_describe(array, shift + start)}; "
            f"{f'{writer} wrote it last' if writer else 'no WQE writes it'}"
        )
        culprits = [array.wqe if isinstance(array, Spoiled) else None, writer]
        certain = not isinstance(array, Spoiled) or array.certain
        found.add("wrong_result", message, *filter(None, dict.fromkeys(culprits)), certain=certain)
        return


def _matches(array: Array, wanted: Inputs) -> bool:
    return (
        isinstance(array, Inputs)
        and array.ranks == wanted.ranks
        and math.isclose(array.scale, wanted.scale, rel_tol=_SCALE_TOLERANCE)
    )


def _describe(array: Array, offset: int) -> str:
    if isinstance(array, Spoiled):
        return f"what came of {array.wqe}, which {array.reason}"
    if isinstance(array, Initial):
        return f"what rank {array.rank} had at {offset:#x} before the job"
    if isinstance(array, bytes):
        return "the value of a SET"
    scaled = "" if array.scale == 1 else f"{array.scale:g} times "
    return f"{scaled}{describe_inputs(members(array.ranks))} at offset {offset:#x}"


def describe_inputs(ranks: list[int]) -> str:
    if len(ranks) == 1:
        return f"rank {ranks[0]}'s input"
    unbroken = len(ranks) > 2 and ranks[-1] - ranks[0] == len(ranks) - 1
    listed = f"{ranks[0]} to {ranks[-1]}" if unbroken else ", ".join(map(str, ranks))
    return f"the reduction of the inputs of ranks {listed}"


def _check_barrier(goal: Goal, machine: Machine, findings: Findings) -> None:
    """No rank may end before every other has started."""
    launches = defaultdict[Thread, list[tuple[int, int]]](list)
    for thread, context in machine.contexts.items():
        launches[thread.group].append((thread.rank, context.start_bit))
    heard = [{rank} for rank in range(len(machine.program.job.ranks))]
    for thread, context in machine.contexts.items():
        known = context.knowledge
        heard[thread.rank] |= {rank for rank, bit in launches[thread.group] if known >> bit & 1}
    for rank in goal.group:
        if late := set(goal.group) - heard[rank]:
            message = f"rank {rank} can leave the barrier before rank {min(late)} has entered it"
            findings.add("wrong_result", message)
