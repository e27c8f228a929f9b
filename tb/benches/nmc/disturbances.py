"""What must not matter: a result port that stops, and a reset with data on its way."""

import cocotb

from msgengine.hw.abi.wqe import DataType
from msgengine.tb.benches.nmc.harness import SMALL_NMC, Bench
from msgengine.tb.testkit import Run, case


@case(SMALL_NMC, cycles=6_000)
async def writes_back_up(run: Run) -> None:
    """While any one write channel stops, results wait without loss, however many are due."""
    bench = Bench.with_latency(run, 2)
    for name in "aw", "w", "b":
        channel = bench.ports["m_axi_s"].channels[name]
        channel.stall = 1
        beats = run.size(120, icarus=40)
        long = bench.place(DataType.INT32, beats * bench.width, [4, 8, 12])
        checking = cocotb.start_soon(bench.check([long, bench.random_command(3)]))
        await run.cycles(2 * beats)
        assert not checking.done()
        channel.stall = 0
        await checking


@case(SMALL_NMC, cycles=6_000)
async def reset_amid_commands(run: Run) -> None:
    """A reset of one cycle, with results in every stage, leaves no trace in the next commands."""
    for _ in range(run.size(5, icarus=2)):
        bench = Bench.with_latency(run, 3, stall=0.2)
        await bench.check([bench.random_command(3) for _ in range(2)])
        for sources in 3, 2:
            command = bench.place(DataType.FLOAT32, 20 * bench.width, [4, 8, 12], sources=sources)
            bench.fill(command)
            bench.send(command)
        await run.until(lambda: run.dut.m_axi_s_wvalid.value)
        await run.cycles(run.random.randrange(10))
        assert run.dut.busy.value
        await run.reset()
    bench = Bench.with_latency(run, 1)
    await bench.check([bench.random_command(3) for _ in range(4)])
