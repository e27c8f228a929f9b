"""The whole engine, NMC included, before anything has reached it."""

from msgengine.tb.designs import DESIGNS
from msgengine.tb.testkit import Run, case
from msgengine.tb.testkit.top_ports import check_idle_outputs

_FROM_A_RAM = ("m_axi_s_wdata", "m_axi_s_wstrb", "m_axi_s_wlast")
"""AXI gives them no meaning while `wvalid` is low."""


@case(DESIGNS["engine"], cycles=200)
async def idle_after_reset(run: Run) -> None:
    """With idle inputs no valid, ready or status is unknown, and the engine is asleep and ready."""
    run.drive_now()
    await check_idle_outputs(run, *_FROM_A_RAM)
    await run.cycles(100)
    await check_idle_outputs(run, *_FROM_A_RAM)
