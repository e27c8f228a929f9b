"""From a schedule's steps to operations that the engine has, with the hazards between them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgengine.sw.schedule import Chunk, Schedule, Space, Step


@dataclass(eq=False)
class Operation:
    """A message between two ranks, or a copy or two-source reduction within one."""

    target: Chunk
    sources: tuple[Chunk, ...]
    producers: list["Operation"] = field(default_factory=list, repr=False)
    """They wrote the sources, so they must end before this one reads."""
    users: list["Operation"] = field(default_factory=list, repr=False)
    """They use the target's old contents, so they must end before this one writes."""
    depth: int = 0
    """Length of the longest chain of hazards that leads here."""

    @property
    def is_message(self) -> bool:
        return self.sources[0].rank != self.target.rank


def lower(schedule: Schedule) -> tuple[list[Operation], Counter[int]]:
    """The operations, earliest possible first, and the scratch blocks that each rank needs."""
    scratch_blocks = schedule.scratch_blocks.copy()
    operations = [each for step in schedule.steps for each in _expand(step, scratch_blocks)]
    _find_hazards(operations)
    return sorted(operations, key=lambda operation: operation.depth), scratch_blocks


def _expand(step: Step, scratch_blocks: Counter[int]) -> Iterator[Operation]:
    target = step.target
    if len(step.sources) == 1:
        yield Operation(target, step.sources)
        return

    def new_scratch() -> Chunk:
        scratch_blocks[target.rank] += 1
        return Chunk(target.rank, Space.SCRATCH, scratch_blocks[target.rank] - 1, target.part)

    operands = list(step.sources)
    for position, source in enumerate(step.sources):
        if source.rank != target.rank:
            operands[position] = new_scratch() if target in operands else target
            yield Operation(operands[position], (source,))

    total, *rest = operands
    while rest:
        operand = rest.pop(0)
        result = new_scratch() if target in rest else target
        yield Operation(result, (total, operand))
        total = result


def _find_hazards(operations: list[Operation]) -> None:
    writer: dict[Chunk, Operation] = {}
    users: defaultdict[Chunk, list[Operation]] = defaultdict(list)
    for operation in operations:
        operation.producers = [writer[chunk] for chunk in operation.sources if chunk in writer]
        operation.users = list(users[operation.target])
        earlier = operation.producers + operation.users
        operation.depth = max((other.depth + 1 for other in earlier), default=0)
        for chunk in operation.sources:
            users[chunk].append(operation)
        writer[operation.target] = operation
        users[operation.target] = [operation]
