"""The test plan, a module a block. `python -m msgengine.tb.plan` prints docs/test-plan.md."""

from msgengine.tb.plan import decoder, dispatcher, doorbell, engine, nmc
from msgengine.tb.plan.rows import Point, Row

PLAN: dict[str, tuple[Row, ...]] = {
    "doorbell": doorbell.ROWS,
    "dispatcher": dispatcher.ROWS,
    "decoder": decoder.ROWS,
    "nmc": nmc.ROWS,
    "engine": engine.ROWS,
}


def points_of(block: str) -> list[Point]:
    """Every cover point of a block."""
    return [point for row in PLAN[block] for point in row.points]
