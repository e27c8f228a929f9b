"""What a job's collective asks of each rank's buffers.

This is stated apart from the schedules that the compiler starts from, so that it can judge them.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgengine.hw.abi.wqe import ELEMENT_BYTES, OPERAND_TYPES, DataType, Operator
from msgengine.sw.arguments import checked_group
from msgengine.sw.compiler.program import OPERATOR_NAMES
from msgengine.sw.elements import element_type, operator
from msgengine.sw.job.document import Node
from msgengine.sw.job.model import Goal, Rank
from msgengine.sw.schedule.collective import find_collective


class Piece(NamedTuple):
    """The next `size` bytes of an output: the reduction of these ranks' inputs at `offset`."""

    size: int
    ranks: Sequence[int]
    offset: int


def read_goal(node: Node, ranks: int) -> Goal:
    keys = node.members("name", optional=("dtype", "op", "root", "counts", "group"))
    group = list(range(ranks))
    if "group" in keys:
        group = [rank.number() for rank in keys["group"].items()]
        with keys["group"].blamed():
            ranks = len(checked_group(group, ranks))
    name = keys["name"].parsed(find_collective).name
    dtype = keys["dtype"].parsed(element_type) if "dtype" in keys else DataType.FLOAT32
    op = (
        keys["op"].parsed(lambda op: operator(op, OPERATOR_NAMES)) if "op" in keys else Operator.SUM
    )
    if dtype not in OPERAND_TYPES[op]:
        keys["op"].refuse(f"it does not take {dtype.name.lower()}")
    if ("counts" in keys) != (name == "all_to_all_v"):
        node.refuse("all_to_all_v needs the key 'counts', and no other collective takes it")
    rows = keys["counts"].items(ranks, ranks) if "counts" in keys else []
    counts = [[count.number() for count in row.items(ranks, ranks)] for row in rows]
    root = keys["root"].number(0, ranks - 1) if "root" in keys else 0
    return Goal(name, group, dtype, op, root, counts)


def pieces(goal: Goal, ranks: Sequence[Rank], rank: int) -> list[Piece]:
    """The whole output of one member of the group. There are none if it is given nothing."""
    everyone, root = goal.group, goal.root
    whole = len(ranks[everyone[root]].input)
    block = whole // len(everyone)
    alone = [[each] for each in everyone]
    match goal.name:
        case "reduce" | "gather" if rank != root:
            return []
        case "all_reduce" | "reduce":
            return [Piece(whole, everyone, 0)]
        case "reduce_scatter":
            return [Piece(block, everyone, rank * block)]
        case "all_gather" | "gather":
            return [Piece(whole, source, 0) for source in alone]
        case "all_to_all":
            return [Piece(block, source, rank * block) for source in alone]
        case "all_to_all_v":
            size = ELEMENT_BYTES[goal.dtype]
            rows = zip(alone, goal.counts, strict=True)
            return [Piece(row[rank] * size, source, sum(row[:rank]) * size) for source, row in rows]
        case "broadcast":
            return [Piece(whole, alone[root], 0)]
        case "scatter":
            return [Piece(block, alone[root], rank * block)]
        case "send_recv":
            return [Piece(whole, alone[rank - 1], 0)]
    return []


def check_sizes(goal: Goal, ranks: Sequence[Rank], nodes: Sequence[Node]) -> None:
    """Refuse buffers that do not suit the collective, or each other."""
    if goal.name == "barrier":
        return
    size, whole = ELEMENT_BYTES[goal.dtype], len(ranks[goal.group[goal.root]].input)
    unit = size * (
        len(goal.group) if goal.name in ("reduce_scatter", "all_to_all", "scatter") else 1
    )
    if whole % unit:
        nodes[goal.group[goal.root]].refuse(
            f"its input's size, {whole}, must be a multiple of {unit}"
        )
    for number, member in enumerate(goal.group):
        rank, node, wanted = ranks[member], nodes[member], {}
        if goal.name not in ("broadcast", "scatter"):
            wanted["input"] = sum(goal.counts[number]) * size if goal.counts else whole
        if found := pieces(goal, ranks, number):
            wanted["output"] = sum(piece.size for piece in found)
        for key, length in wanted.items():
            if (given := len(getattr(rank, key))) != length:
                node.refuse(f"{goal.name} needs an {key!r} of {length} bytes here, not {given}")
