"""The core's transfers, on memory that is slower than its firmware."""

from msgengine.hw.abi.status import Status
from msgengine.hw.config import SMALL
from msgengine.sw.wqe import Subgraph
from msgengine.tb.benches.engine.core_rig import CoreRig, Own
from msgengine.tb.benches.engine.rig import DATA, SMALL_ENGINE
from msgengine.tb.testkit import Run, case

_SOURCE, _MIDDLE, _TARGET = (DATA + n * 0x1_0000 for n in (1, 2, 3))
_SLOW = "each start of the core takes a thousand cycles"


@case(SMALL_ENGINE, cycles=8_000, skip_icarus=_SLOW)
async def transfers_wait_for_writes(run: Run) -> None:
    """Until a write is answered, no read starts and the CALL does not end."""
    rig = await CoreRig(run, SMALL).boot()
    reads, writes, answers = (rig.core_port.channels[name] for name in ("ar", "aw", "b"))
    answers.stall = 1
    call = rig.start_call(Own.MOVE, _MIDDLE, _SOURCE, 16, _TARGET)
    for count in 1, 2:
        while len(writes.cycles) < count:
            await run.cycles(10)
        earlier_reads = len(reads.cycles)
        await run.cycles(600)
        assert len(reads.cycles) == earlier_reads and not call.done
        answers.stall = 0
        await run.cycles(5)
        answers.stall = 1
    assert await rig.finish(call) == (Status.OK, 0)


@case(SMALL_ENGINE, cycles=15_000, skip_icarus=_SLOW)
async def transfers_share_the_sram(run: Run) -> None:
    """No word is lost to firmware that sequences another subgraph in mid-transfer."""
    rig = await CoreRig(run, SMALL).boot(by_firmware=True)
    data, chain = run.random.randbytes(2048), Subgraph()
    rig.memory.write(_SOURCE, data)
    for _ in range(2):
        chain.set(DATA, 1, sync=True)
    call = rig.start_call(Own.MOVE, _MIDDLE, _SOURCE, len(data), _TARGET)
    words_read, words_written = (rig.core_port.channels[name].cycles for name in "rw")
    words = len(data) // 4
    starts = [(words_read, len(words_read)), (words_written, 0), (words_written, words)]
    for moved, before in starts:
        while len(moved) <= before:
            await run.cycles(1)
        assert await rig.finish(rig.launch(chain, 1)) == (Status.OK, 0)
    assert await rig.finish(call) == (Status.OK, 0)
    assert rig.memory.read(_TARGET, len(data)) == data
