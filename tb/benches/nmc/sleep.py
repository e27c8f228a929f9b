"""The contract of `hw.lib.sleep`."""

from msgengine.hw.abi.wqe import DataType
from msgengine.hw.config import SMALL
from msgengine.tb.benches.nmc.harness import Bench
from msgengine.tb.build import block
from msgengine.tb.testkit import Run, case

TWINS = block("nmc_twins", "msgengine.tb.benches.nmc.twins:Twins", SMALL)


@case(TWINS, cycles=40_000)
async def sleeps(run: Run) -> None:
    """`busy` is low while memory is awaited, and leaving out those edges changes no output."""
    latency = 40
    bench = Bench.with_latency(run, latency)
    busy: list[bool] = []

    def compare() -> None:
        # X, in Icarus, means that both show a RAM row not yet read.
        assert str(run.dut.differ.value) != "1", "the NMC that slept differs"
        busy.append(bool(run.dut.busy.value))

    run.each_cycle(compare)
    await bench.check([bench.place(DataType.FLOAT32, 4, [0] * 3)])
    assert busy.count(False) >= 2 * (latency - 3)

    for stall in 0, 0.3, 0.8:
        for port in bench.ports.values():
            for channel in port.channels.values():
                channel.stall = stall
        bench.commands.stall = bench.done.stall = stall
        await bench.check([bench.random_command(12) for _ in range(run.size(40, icarus=6))])
    await run.cycles(4)
    assert not busy[-1]
    run.report("asleep_percent", 100 * busy.count(False) / len(busy))
