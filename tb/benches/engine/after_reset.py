"""The whole engine, NMC included, before anything has reached it."""

from msgengine.tb.designs import DESIGNS
from msgengine.tb.testkit import Run, case
from msgengine.tb.testkit.top_ports import check_idle_outputs


@case(DESIGNS["engine"], cycles=200)
async def idle_after_reset(run: Run) -> None:
    """With idle inputs no output is unknown, and the engine is asleep and ready, now and later."""
    run.drive_now()
    await check_idle_outputs(run)
    await run.cycles(100)
    await check_idle_outputs(run)
