"""The cocotb case behind the `latency` study: one whole engine, watched at its ports."""

import numpy as np

from msgengine.hw.abi import posted
from msgengine.hw.abi.format import VERSION
from msgengine.hw.abi.posted import ADDRESS, Kind, Target
from msgengine.hw.abi.registers import EngineRegisters
from msgengine.hw.abi.status import Status
from msgengine.sw.wqe import Subgraph
from msgengine.tb.designs import DESIGNS
from msgengine.tb.models.memory import Memory
from msgengine.tb.simulators.axi_memory import AxiMemory
from msgengine.tb.testkit import Run, Sink, Source, case
from msgengine.tb.testkit.register_port import RegisterPort

MEMORY_LATENCY_CYCLES = 1
REDUCE_BYTES = (128, 1024, 4096, 8192)
SENDS = 640

_CODE, _A, _B, _SUM = (n << 20 for n in range(4))


class _Engine:
    """Each doorbell write is answered by its completion in the next cycle."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.memory = Memory()
        run.drive_now()
        for port in ("fetch", "a", "b", "s"):
            AxiMemory(run, f"m_axi_{port}", self.memory, latency=MEMORY_LATENCY_CYCLES)
        self._inbox = Source(run, "s_axis")
        self._outbox = Sink(run, "m_axis", on_beat=self._answer)
        self._done = False

    async def execute(self, code: Subgraph) -> tuple[list[int], list[int]]:
        """The cycles of the posted writes in, from LAUNCH, and of those out, to DONE."""
        came, left = len(self._inbox.cycles), len(self._outbox.cycles)
        self.memory.write(_CODE, bytes(code))
        launch = posted.LAUNCH.pack(
            version=VERSION,
            wqes=len(code),
            wqe_addr=_CODE,
            reply_to=ADDRESS.pack(kind=Kind.DONE, target=Target.DISPATCHER),
        )
        self._done = False
        self._inbox.send(data=launch, dest=ADDRESS.pack(kind=Kind.LAUNCH, target=Target.ENGINE))
        await self.run.until(lambda: self._done)
        return self._inbox.cycles[came:], self._outbox.cycles[left:]

    def _answer(self, beat: dict[str, int]) -> None:
        if ADDRESS["kind"].get(beat["dest"]) == Kind.DONE:
            assert posted.DONE["status"].get(beat["data"]) == Status.OK
            self._done = True
        else:
            request = posted.REQUEST.unpack(beat["data"])
            message = posted.COMPLETION.pack(opcode=request["opcode"], tag=request["tag"])
            self._inbox.send(data=message, dest=request["reply_to"])


@case(DESIGNS["engine"], cycles=5_000)
async def measure(run: Run) -> None:
    """Reports each figure of the study, and the time of each sum."""
    engine, registers = _Engine(run), RegisterPort(run)
    await registers.write(EngineRegisters.ROUTE, 0, valid=1)
    await registers.write(EngineRegisters.ROUTE_COUNT, value=1)

    for size in REDUCE_BYTES:
        run.report(f"reduce_{size}_cycles", await _reduce_cycles(engine, size))

    code = Subgraph()
    code.send(0, _A, 64, 1, wqe_sync=code.recv(0, _A, 64, 1))
    (_, completion, _), (_, dependent, _) = await engine.execute(code)
    run.report("dependent_issue_cycles", dependent - completion)

    code = Subgraph()
    for _ in range(SENDS):
        code.send(0, _A, 64, 1)
    _, (*doorbells, _) = await engine.execute(code)
    run.report("wqes_per_cycle", len(doorbells) / (doorbells[-1] - doorbells[0] + 1))


async def _reduce_cycles(engine: _Engine, size: int) -> int:
    a, b = np.random.default_rng(size).standard_normal((2, size // 4), np.float32)
    engine.memory.write(_A, a.tobytes())
    engine.memory.write(_B, b.tobytes())
    code = Subgraph()
    code.reduce(_SUM, _A, _B, a.size, a.dtype)
    (launch,), (done,) = await engine.execute(code)
    assert engine.memory.read(_SUM, size) == (a + b).tobytes(), "the sum is wrong"
    return done - launch
