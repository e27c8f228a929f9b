"""What a schedule computes, by numpy alone, with the schedule's order and roundings."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from msgengine.sw.elements import Array
from msgengine.sw.schedule.language import Chunk, Schedule, cut


def evaluate(schedule: Schedule, inputs: Sequence[Array]) -> list[Array]:
    """Each rank's flat output."""
    values: dict[Chunk, Array] = {}
    for rank, array in enumerate(inputs):
        for block, row in enumerate(np.split(array.ravel(), schedule.input_blocks)):
            for part in range(schedule.parts):
                span = cut(range(row.size), schedule.parts, part)
                values[schedule.input(rank, part, block)] = row[span.start : span.stop]
    for step in schedule.steps:
        values[step.target] = reduce(_add, (values[source] for source in step.sources))
    return [
        np.concatenate(
            [
                values[schedule.output(rank, part, block)]
                for block in range(schedule.output_blocks)
                for part in range(schedule.parts)
            ]
        )
        for rank in range(schedule.ranks)
    ]


def _add(a: Array, b: Array) -> Array:
    with np.errstate(all="ignore"):
        total: Array = a + b
        if total.dtype.kind != "i":
            total[np.isnan(total)] = np.nan
    return total
