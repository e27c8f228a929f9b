"""The cocotb case behind the `latency` study: one whole engine, watched at its ports."""

import numpy as np

from msgengine.hw.abi import posted
from msgengine.hw.abi.format import LINE_BYTES, VERSION
from msgengine.hw.abi.posted import ADDRESS, Kind, Target
from msgengine.hw.abi.registers import CoreState, EngineRegisters
from msgengine.hw.abi.status import Status
from msgengine.sw.firmware import shipped_firmware
from msgengine.sw.wqe import Subgraph
from msgengine.tb.designs import DESIGNS
from msgengine.tb.models.memory import Memory
from msgengine.tb.simulators.axi_memory import AxiMemory
from msgengine.tb.testkit import Run, Sink, Source, case
from msgengine.tb.testkit.register_port import RegisterPort

MEMORY_LATENCY_CYCLES = 1
REDUCE_BYTES = (128, 1024, 4096, 8192)
SENDS = 640
FIRMWARE_SENDS = 32

_CODE, _A, _B, _SUM, _IMAGE = (n << 20 for n in range(5))


class _Engine:
    """Each doorbell write is answered by its completion in the next cycle, unless it is held."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.memory = Memory()
        run.drive_now()
        for port in ("fetch", "a", "b", "s", "core"):
            AxiMemory(run, f"m_axi_{port}", self.memory, latency=MEMORY_LATENCY_CYCLES)
        self._inbox = Source(run, "s_axis")
        self._outbox = Sink(run, "m_axis", on_beat=self._answer)
        self._done = False
        self._held: list[dict[str, int]] | None = None

    async def execute(self, code: Subgraph, *, hold: bool = False) -> tuple[list[int], list[int]]:
        """The cycles of the posted writes in, from LAUNCH, and of those out, to DONE.

        With `hold`, the first completion comes only when the engine has nothing else to do.
        """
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
        if hold:
            held: list[dict[str, int]] = []
            self._held = held
            await self.run.until(lambda: held and not self.run.dut.busy.value)
            self._held = None
            self._answer(*held)
        await self.run.until(lambda: self._done)
        return self._inbox.cycles[came:], self._outbox.cycles[left:]

    def _answer(self, beat: dict[str, int]) -> None:
        if ADDRESS["kind"].get(beat["dest"]) == Kind.DONE:
            assert posted.DONE["status"].get(beat["data"]) == Status.OK
            self._done = True
        elif self._held is not None:
            self._held.append(beat)
        else:
            request = posted.REQUEST.unpack(beat["data"])
            message = posted.COMPLETION.pack(opcode=request["opcode"], tag=request["tag"])
            self._inbox.send(data=message, dest=request["reply_to"])


@case(DESIGNS["engine"], cycles=15_000)
async def measure(run: Run) -> None:
    """Reports each figure of the study, and the time of each sum."""
    engine, registers = _Engine(run), RegisterPort(run)
    await registers.write(EngineRegisters.ROUTE, 0, valid=1)
    await registers.write(EngineRegisters.ROUTE_COUNT, value=1)

    await _measure_latencies(engine, "")
    _, (*doorbells, _) = await engine.execute(_sends(SENDS))
    run.report("wqes_per_cycle", len(doorbells) / (doorbells[-1] - doorbells[0] + 1))

    await _start_firmware(engine, registers)
    await _dependent_issue_cycles(engine)  # This fills the instruction cache.
    await _measure_latencies(engine, "firmware_")
    # Firmware also spends time on each completion, so its figure runs on to DONE.
    _, (first, *_, done) = await engine.execute(_sends(FIRMWARE_SENDS))
    run.report("firmware_wqes_per_cycle", FIRMWARE_SENDS / (done - first))


async def _start_firmware(engine: _Engine, registers: RegisterPort) -> None:
    image = shipped_firmware().data
    engine.memory.write(_IMAGE, image)
    await registers.write(EngineRegisters.SEQUENCER, firmware=1)
    await registers.write(EngineRegisters.FIRMWARE, addr=_IMAGE, lines=len(image) // LINE_BYTES)
    await engine.run.until(lambda: not engine.run.dut.busy.value)
    assert (await registers.read(EngineRegisters.CORE_STATUS))["state"] == CoreState.READY


async def _measure_latencies(engine: _Engine, prefix: str) -> None:
    for size in REDUCE_BYTES:
        engine.run.report(f"{prefix}reduce_{size}_cycles", await _reduce_cycles(engine, size))
    engine.run.report(f"{prefix}dependent_issue_cycles", await _dependent_issue_cycles(engine))


def _sends(count: int) -> Subgraph:
    code = Subgraph()
    for _ in range(count):
        code.send(0, _A, 64, 1)
    return code


async def _dependent_issue_cycles(engine: _Engine) -> int:
    code = Subgraph()
    code.send(0, _A, 64, 1, wqe_sync=code.recv(0, _A, 64, 1))
    (_, completion, _), (_, dependent, _) = await engine.execute(code, hold=True)
    return dependent - completion


async def _reduce_cycles(engine: _Engine, size: int) -> int:
    a, b = np.random.default_rng(size).standard_normal((2, size // 4), np.float32)
    engine.memory.write(_A, a.tobytes())
    engine.memory.write(_B, b.tobytes())
    engine.memory.write(_SUM, bytes(size))
    code = Subgraph()
    code.reduce(_SUM, _A, _B, a.size, a.dtype)
    (launch,), (done,) = await engine.execute(code)
    assert engine.memory.read(_SUM, size) == (a + b).tobytes(), "the sum is wrong"
    return done - launch
