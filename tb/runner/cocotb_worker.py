"""The cocotb test module that runs one case inside a simulator."""

from typing import Any

import cocotb
from cocotb.triggers import Timer

from msgengine.tb.runner.order import Order, taking_notes
from msgengine.tb.testkit.run import Run


@cocotb.test()
async def case(dut: Any) -> None:
    """Run the case that the environment names."""
    order = Order.received()
    run = Run(order.name, order.sim, order.seed, dut, order.ports)
    with taking_notes(run):
        if order.cycles is not None:
            cocotb.start_soon(_expire(order.cycles))
        await run.power_on()
        await order.call(run)
        await Timer(1, "step")  # let the monitors see the last edge
        run.finish()


async def _expire(cycles: int) -> None:
    await Timer(1000 * cycles + 500, "ps")  # between edges, so that no race decides the verdict
    raise TimeoutError(f"timeout: the case did not end within its limit of {cycles} cycles")
