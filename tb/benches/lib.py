"""The shared building blocks: queues and the stream merger."""

from msgengine.tb.build import block
from msgengine.tb.testkit import Run, Sink, Source, case

WIDTH = 16
DEPTH = 5  # not a power of two, so the pointers must wrap by comparison
INPUTS = 3

QUEUE = block("queue", "msgengine.hw.lib.queues:Queue", WIDTH, DEPTH)
SRAM_QUEUE = block("sram_queue", "msgengine.hw.lib.queues:SramQueue", WIDTH, DEPTH)
MERGE = block("merge", "msgengine.hw.lib.arbiter:Merge", WIDTH, INPUTS)


async def check_queue(run: Run, capacity: int, latency: int) -> None:
    source, sink = Source(run, "i"), Sink(run, "o")

    async def transfer(count: int) -> None:
        sent = [{"payload": run.random.getrandbits(WIDTH)} for _ in range(count)]
        for beat in sent:
            source.send(**beat)
        if sink.stall == 1:
            await run.cycles(4 * count)
            assert len(source.queue) == count - capacity
            sink.stall = 0
        assert await sink.collect(count) == sent

    await transfer(50)
    assert sink.cycles == [source.cycles[0] + latency + n for n in range(50)]
    for source.stall, sink.stall in [(0, 1), (0.7, 0.2), (0.2, 0.7), (0.5, 0.5), (0, 1)]:
        await transfer(run.size(200, icarus=40))


@case(QUEUE, cycles=10_000)
async def queue(run: Run) -> None:
    """Order, latency, rate and exact capacity of the flip-flop queue."""
    await check_queue(run, capacity=DEPTH, latency=1)


@case(SRAM_QUEUE, cycles=10_000)
async def sram_queue(run: Run) -> None:
    """Order, latency, rate and exact capacity of the RAM queue."""
    await check_queue(run, capacity=DEPTH + 1, latency=2)


@case(MERGE, cycles=10_000)
async def merge(run: Run) -> None:
    """Busy inputs take strict turns at full rate; under stalls each keeps its order."""
    sources, sink = [Source(run, f"i_{n}") for n in range(INPUTS)], Sink(run, "o")
    values = list(range(60 * INPUTS))

    async def merged() -> list[int]:
        for value in values:
            sources[value % INPUTS].send(payload=value)
        return [beat["payload"] for beat in await sink.collect(len(values))]

    assert await merged() == values
    assert sink.cycles[-1] - sink.cycles[0] == len(values) - 1

    for end in (*sources, sink):
        end.stall = 0.5
    received = await merged()
    for n in range(INPUTS):
        assert [value for value in received if value % INPUTS == n] == values[n::INPUTS]
