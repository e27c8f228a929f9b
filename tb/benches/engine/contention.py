"""Work that ends while its way out is taken."""

from msgengine.hw.abi import posted
from msgengine.hw.abi.posted import Kind
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import SMALL
from msgengine.sw.wqe import Subgraph
from msgengine.tb.benches.engine.core_rig import CoreRig, Own
from msgengine.tb.benches.engine.rig import DATA, SMALL_ENGINE, Rig
from msgengine.tb.testkit import Run, case


@case(SMALL_ENGINE, cycles=1_000)
async def core_waits_for_the_queue(run: Run) -> None:
    """Its completion stays on offer behind those of the NICs, and takes the first free cycle."""
    rig, delays = CoreRig(run, SMALL), set()
    for strays in 60, 61, 62:
        call = rig.start_call(Own.RETURN)
        for _ in range(strays):
            rig.post(Kind.COMPLETION, 1, posted.COMPLETION.pack(opcode=Opcode.SEND))
        assert await rig.finish(call) == (Status.NO_FIRMWARE, 1)
        delays.add(call.done_cycle - rig.inbox.cycles[-1])
    assert len(delays) == 1 and min(delays) > 0, delays


@case(SMALL_ENGINE, cycles=1_000)
async def done_follows_its_flushes(run: Run) -> None:
    """Even if the WQEs complete by themselves: a later FLUSH could hit the next subgraph's QP."""
    rig, code = Rig(run, SMALL), Subgraph()
    await rig.map_qps(2)
    for qp in range(2):
        code.recv(qp, DATA, 64, 1)
    subgraph = rig.launch(code)
    await rig.settle()
    rig.outbox.stall = 1
    rig.post(Kind.ABORT, 0)
    await run.cycles(40)
    for held in list(rig.held):
        rig.complete(held)
    await run.cycles(40)
    rig.outbox.stall = 0
    assert await rig.finish(subgraph) == (Status.ABORTED, 0)
    assert rig.flushes == [rig.route_of(0), rig.route_of(1)]
    assert rig.outbox.cycles[-1] == subgraph.done_cycle
