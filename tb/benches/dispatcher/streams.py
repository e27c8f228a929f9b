"""Packets on several streams, round their rings."""

import itertools
import random

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.packet import DESCRIPTOR, WORK_PACKET
from msgengine.hw.abi.posted import SUBMIT, Kind
from msgengine.hw.abi.registers import DispatcherRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL, SMALL, Config
from msgengine.tb.benches.dispatcher.engines import to_stream
from msgengine.tb.benches.dispatcher.packets import Packet, Subgraph
from msgengine.tb.benches.dispatcher.rig import DISPATCHER, SEQUENCES, SMALL_DISPATCHER, Rig
from msgengine.tb.testkit import Run, case
from msgengine.tb.testkit.reordering import reorder_ids
from msgengine.tb.testkit.resets import Resets


def _random_packet(rng: random.Random, config: Config, contexts: list[int]) -> Packet:
    places = list(itertools.product(range(config.engines), contexts))
    chosen = rng.sample(places, rng.randint(0, min(len(places), rng.choice([3, 3, 32]))))
    packet = Packet([Subgraph(*place, cycles=rng.choice([1, 2, 5, 40])) for place in chosen])
    fate = rng.random()
    if fate < 0.09:
        packet.refusal = Status.ABORTED
    elif fate < 0.18:
        packet.refusal, packet.flipped = Status.BAD_PACKET, WORK_PACKET["version"].mask
    elif fate < 0.55 and chosen:
        for victim in rng.choices(packet.subgraphs, k=rng.randint(1, 2)):
            if rng.random() < 0.6:
                victim.status, victim.wqe_index = Status.WATCHDOG, rng.getrandbits(24)
            else:
                victim.refusal, victim.flipped = Status.BAD_ENGINE, DESCRIPTOR["engine"].mask
        # Only an ABORT ends these.
        for each in packet.subgraphs:
            each.cycles = each.cycles if each.status or rng.random() < 0.5 else None
    return packet


async def random_packets(rig: Rig, count: int) -> None:
    config, rng = rig.config, rig.run.random
    contexts = rng.sample(range(config.contexts), config.contexts)
    for number in range(config.streams):
        await rig.open(number, contexts[number :: config.streams], slots_log2=(2, 0, 1, 3)[number])
    while count > 0:
        await rig.run.cycles(rng.choice([1, 1, 4, 20]))
        number, stream = rng.choice(list(rig.streams.items()))
        if batch := rng.randint(0, stream.slots - len(stream.queued)):
            rig.submit(
                number, *(_random_packet(rng, config, stream.contexts) for _ in range(batch))
            )
            count -= batch
    await rig.finish()
    if not rig.run.shrunk:
        assert len({packet.record["status"] for packet in rig.retired}) == 5
        assert any(each.aborts for packet in rig.retired for each in packet.subgraphs)
    rig.run.report("launches", len(rig.engines.launches))


@case(DISPATCHER, cycles=60_000, each={"smooth": 0.0, "stalled": 0.4})
async def random_full(run: Run, stall: float) -> None:
    """Good and failing packets on four streams, for many laps, on cocotbext-axi's RAM."""
    await random_packets(Rig(run, FULL, stall=stall, latency=None), run.size(150, icarus=8))


@case(SMALL_DISPATCHER, cycles=60_000)
async def random_small(run: Run) -> None:
    """The same on slow, stalling memory, with the clock left out whenever that is allowed."""
    await random_packets(Rig(run, SMALL, stall=0.3, latency=12), run.size(150, icarus=12))


@case(DISPATCHER, cycles=30_000)
async def random_reordered(run: Run) -> None:
    """The same on memory that interleaves the streams' read data in any order."""
    rig = Rig(run, FULL, stall=0.5, latency=3)
    reorder_ids(rig.port)
    await random_packets(rig, run.size(80, icarus=8))


@case(DISPATCHER, cycles=10_000)
async def reset_amid_packets(run: Run) -> None:
    """A reset of one cycle, in the middle of random packets, leaves no trace."""
    resets = Resets(run, Registers)
    for _ in range(run.size(5, icarus=2)):
        rig = Rig(run, FULL, stall=0.2, latency=4)
        await resets.interrupt(rig.registers, random_packets(rig, 1000), rig.retired, after=4)


@case(DISPATCHER, cycles=2_000)
async def uses_every_context(run: Run) -> None:
    """128 subgraphs run at once, from descriptors that span three 4 KB pages."""
    rig = Rig(run, FULL)
    await rig.open(3, list(range(FULL.contexts)))
    places = itertools.product(range(FULL.engines), range(FULL.contexts))
    packet = Packet([Subgraph(*place, cycles=None) for place in places], (8 << 32) - LINE_BYTES)
    rig.submit(3, packet)
    await run.until(lambda: len(rig.engines.launches) == 128)
    assert len(rig.port.channels["ar"].cycles) == 1 + 3
    first, last = packet.subgraphs[0].launch_cycle, packet.subgraphs[-1].launch_cycle
    assert first and last == first + 127, "not one launch a cycle"
    status = await rig.registers.read(Registers.STREAM_STATUS, 3)
    assert (status["head"], status["running"], status["active"]) == (packet.sequence, 128, 1)
    for position in run.random.sample(range(128), 128):
        rig.engines.stop(packet, position, Status.OK)
    await rig.finish()


@case(SMALL_DISPATCHER, cycles=2_000)
async def fills_the_ring(run: Run) -> None:
    """Every slot can be in use. One more, a step back or a restart changes nothing."""
    rig = Rig(run, SMALL)
    stream = await rig.open(0, [0])
    await rig.open(1, [1])
    blocker = Packet([Subgraph(0, 0, cycles=None)])
    rig.submit(0, blocker, *(Packet([Subgraph(1, 0)]) for _ in range(stream.slots - 1)))
    for distance in 1, -1, -stream.slots, 1 << 16, 1 << 31:
        tail = (stream.tail + distance) % SEQUENCES
        rig.send_nonsense(to_stream(Kind.SUBMIT, 0), SUBMIT.pack(tail=tail))
    rig.submit(0)
    await run.until(lambda: rig.engines.launches)
    await rig.registers.write(Registers.STREAM_START, 0, sequence=77, epoch=77)

    # The other stream is not held up.
    await rig.run_packet(1, Packet([Subgraph(0, 1), Subgraph(1, 1)]))
    assert run.dut.active.value and len(stream.queued) == stream.slots
    rig.engines.stop(blocker, 0, Status.OK)
    await rig.finish()


@case(SMALL_DISPATCHER, cycles=2_000)
async def waits_for_slow_records(run: Run) -> None:
    """Packets run ahead of write responses, as far as records can be kept, and none is lost."""
    rig = Rig(run, SMALL)
    await rig.open(0, [0], slots_log2=15)
    rig.port.channels["b"].stall = 1
    rig.submit(0, *(Packet([Subgraph(0, 0)]) for _ in range(10)))
    await run.cycles(220)
    assert not rig.retired
    assert len(rig.port.channels["aw"].cycles) == 2 * SMALL.streams
    rig.port.channels["b"].stall = 0
    await rig.finish()
