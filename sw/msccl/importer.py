"""A file's dataflow as a schedule.

The same chunks cross between the same ranks and are added in the same order, but the file's
buffers, blocks and channels are left behind. Every value gets a place of its own, which does what a
buffered send does, and lets a file that is right in one mode run in both.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from msgengine.sw.errors import RunError
from msgengine.sw.infile import read_file
from msgengine.sw.msccl.dataflow import Dataflow, Value
from msgengine.sw.msccl.judge import judge
from msgengine.sw.msccl.model import Algorithm
from msgengine.sw.msccl.parser import MOST_BYTES, parse
from msgengine.sw.schedule import Chunk, Schedule

Functions = dict[str, Callable[[Schedule], None]]


def read_msccl(path: Path) -> Functions:
    """The file as an algorithm, by the name of its collective. A wrong file raises RunError."""
    return _import(read_file(path, MOST_BYTES), str(path))


@lru_cache(maxsize=4)
def _import(content: bytes, source: str) -> Functions:
    """Cached, so that an unchanged file gives the same function and so the same programs."""
    algorithm = parse(content, source)
    verdict, flows = judge(algorithm)
    if verdict.problems:
        raise RunError(f"{source}: {verdict.problems[0]}\n`msgengine verify` lists its problems")
    write = partial(_write, algorithm, flows)
    vars(write)["ranks"] = algorithm.ranks
    return {algorithm.collective: write}


def _write(algorithm: Algorithm, flows: dict[bool, Dataflow], schedule: Schedule) -> None:
    ranks, parts = algorithm.ranks, algorithm.parts
    schedule.require(schedule.ranks == ranks, f"exactly {ranks} ranks")
    schedule.cut(parts)
    flow = flows.get(schedule.in_place) or flows[not schedule.in_place]
    # Turning the ranks round moves the file's root to the one that is asked for.
    turned = [(rank - flow.root + schedule.root) % ranks for rank in range(ranks)]

    results = {
        value: schedule.output(turned[rank], chunk % parts, chunk // parts)
        for rank in range(ranks)
        for chunk, value in enumerate(flow.outputs(rank))
        if value and schedule.output_blocks[turned[rank]]
    }
    steps = _needed(flow.values, set(results))
    places: dict[Value, Chunk] = {}
    last_read: dict[Chunk, int] = {}
    for position, values in enumerate([*(step.sources for step in steps), results]):
        for value in values:
            if not value.sources:
                block, part = divmod(value.chunk, parts)
                places[value] = schedule.input(turned[value.rank], part, block)
                last_read[places[value]] = position

    for position, value in enumerate(steps):
        target = results.get(value)
        if target is None or last_read.get(target, 0) > position:
            target = schedule.scratch(turned[value.rank])
        places[value] = schedule.reduce(*(places[source] for source in value.sources), to=target)
    for value, target in results.items():
        schedule.copy(places[value], to=target)


def _needed(values: list[Value], wanted: set[Value]) -> list[Value]:
    """Those that some result comes from. The rest only synchronise, or are of no use."""
    for value in reversed(values):
        if value in wanted:
            wanted.update(value.sources)
    return [value for value in values if value in wanted]
