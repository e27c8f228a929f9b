"""CALL: what a routine can do, and that it always ends in a completion."""

import struct

from msgengine.hw.abi.core import CORE_IMAGE, CORE_KEPT, CORE_SRAM, Routine
from msgengine.hw.abi.format import LINE_BYTES, VERSION
from msgengine.hw.abi.memory import HBM, SRAM
from msgengine.hw.abi.packet import DESCRIPTOR
from msgengine.hw.abi.posted import REQUEST, Kind, Target
from msgengine.hw.abi.registers import CoreState
from msgengine.hw.abi.registers import EngineRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.config import SMALL
from msgengine.sw.firmware import Firmware, shipped_firmware
from msgengine.sw.wqe import Subgraph
from msgengine.sw.wqe.fields import word_of
from msgengine.tb.benches.engine.core_rig import (
    FOREVER,
    IMAGE_ADDR,
    ROUTINES,
    SEQUENCERS,
    CoreRig,
    Own,
)
from msgengine.tb.benches.engine.rig import DATA, ENGINE, SMALL_ENGINE
from msgengine.tb.testkit import Run, case

_OUT = DATA + 0x10_0000
_REPLY = struct.Struct("<6I")
_SLOW = "each start of the core takes a thousand cycles"


@case(SMALL_ENGINE, cycles=8_000)
async def core_calls(run: Run) -> None:
    """Routines get their arguments and give their status. The core sleeps before and after."""
    rig = CoreRig(run, SMALL, stall=0.2, latency=9)
    assert await rig.load(shipped_firmware().data) is CoreState.READY
    awake = await rig.registers.value(Registers.CORE_CYCLES)
    code = Subgraph()
    code.set(DATA, 1)
    assert await rig.finish(rig.launch(code)) == (Status.OK, 0)
    assert await rig.registers.value(Registers.CORE_CYCLES) == awake > 0

    values = [run.random.getrandbits(64) for _ in range(8)]
    both = [
        rig.start_call(Routine.ECHO, addr, *values[4 * n : 4 * n + 4], context=n)
        for n, addr in enumerate((SRAM.stop - 32, HBM.stop - 32))
    ]
    assert [await rig.finish(each) for each in both] == [(Status.OK, 0)] * 2
    stored = rig.memory.read(SRAM.stop - 32, 32) + rig.memory.read(HBM.stop - 32, 32)
    assert stored == struct.pack("<8Q", *values)
    for addr in (DATA + 2, HBM.stop - 28, SRAM.start - 4, 1 << 40 | DATA, (1 << 64) - 16):
        assert await rig.call(Routine.ECHO, addr) is Status.BAD_ARGUMENT
    assert await rig.call(0xFFFF) is Status.UNKNOWN_ROUTINE
    await rig.settle()
    assert not run.dut.core_awake.value


@case(SMALL_ENGINE, cycles=20_000, skip_icarus=_SLOW)
async def core_no_firmware(run: Run) -> None:
    """Without an image that starts, a CALL fails, and so does what firmware should sequence."""
    rig = CoreRig(run, SMALL)
    good = Firmware.load(ROUTINES).data
    nop = Subgraph()
    nop.nop()

    async def expect_none() -> None:
        assert await rig.call(Own.RETURN) is Status.NO_FIRMWARE
        await rig.registers.write(Registers.SEQUENCER, firmware=1)
        assert await rig.finish(rig.launch(nop)) == (Status.NO_FIRMWARE, 0)
        await rig.registers.write(Registers.SEQUENCER, firmware=0)

    await expect_none()
    header_damaged = (good[:at] + b"\2" + good[at + 1 : 128] for at in (1, 4))
    bad_load = good[:16] + bytes.fromhex("03200000").ljust(48, b"\0")  # lw x0, 0(x0)
    for image in (*header_damaged, b"", bad_load, good[:LINE_BYTES]):
        assert await rig.load(image) is CoreState.FAILED
        await expect_none()
    rig.core_port.faulty.append(range(IMAGE_ADDR + 1000, IMAGE_ADDR + 1001))
    assert await rig.load(good) is CoreState.FAILED
    rig.core_port.faulty.clear()
    await rig.boot(by_firmware=True)
    assert await rig.call(Own.RETURN) is Status.OK


_CRASHES = [
    (Status.ROUTINE_TRAP, 0x1234, (Own.JUMP, 0x1234)),
    (Status.ROUTINE_TIMEOUT, None, (Own.SPIN, FOREVER)),
    (Status.ROUTINE_TIMEOUT, None, (Own.SPIN, FOREVER, 1)),
    (Status.ROUTINE_TRAP, 8, (Own.POKE, 8, 0, 1)),
    (Status.ROUTINE_TRAP, CORE_SRAM.stop, (Own.POKE, CORE_SRAM.stop, 0, 1)),
    (Status.ROUTINE_TRAP, CORE_KEPT.start, (Own.POKE, CORE_KEPT.start - 4, FOREVER, 999)),
    (Status.ROUTINE_TRAP, CORE_SRAM.stop - 4, (Own.POKE, CORE_SRAM.stop - 4, 0, 1)),
    (Status.ROUTINE_TRAP, None, (Own.POKE, CORE_SRAM.start + 2, 0, 1)),
    (Status.ROUTINE_TRAP, None, (Own.RECURSE, 17)),
]


@case(SMALL_ENGINE, cycles=80_000, each=SEQUENCERS)
async def core_crashes(run: Run, by_firmware: bool) -> None:
    """A trap or a loop fails its own WQE. Another subgraph goes on, and the image starts afresh."""
    rig = await CoreRig(run, SMALL).boot(by_firmware)
    await rig.map_qps(1)
    rig.complete_after(40)
    sends = Subgraph()
    for n in range(12):
        sends.send(0, DATA, 64, 1, wqe_sync=min(n, 2))
    for status, trap_addr, call in run.size(_CRASHES, icarus=_CRASHES[:1]):
        assert await rig.call(Own.COUNT, _OUT) is Status.OK
        assert struct.unpack("<2I", rig.memory.read(_OUT, 8)) == (1, 41)
        other = rig.launch(sends, 1)
        # Interrupts use up a random share of a limit, so a trap must not race one.
        limit = 1_200 if status is Status.ROUTINE_TIMEOUT else FOREVER
        assert await rig.call(*call, cycle_limit=limit) is status
        assert await rig.finish(other) == (Status.OK, 0)
        if trap_addr:
            assert (await rig.registers.read(Registers.CORE_STATUS))["trap_addr"] == trap_addr
    assert await rig.call(Own.RECURSE, 14) is Status.OK


@case(SMALL_ENGINE, cycles=10_000, skip_icarus=_SLOW)
async def core_wrecked_image(run: Run) -> None:
    """With its trap handler overwritten, a routine that traps still ends in an error."""
    rig = await CoreRig(run, SMALL).boot()
    assert await rig.call(Own.POKE, CORE_IMAGE.start, 0, 80) is Status.OK
    assert await rig.call(Own.JUMP, 0, cycle_limit=500) is Status.ROUTINE_TIMEOUT
    assert await rig.call(Own.RETURN) is Status.OK


@case(SMALL_ENGINE, cycles=10_000, skip_icarus=_SLOW)
async def core_statuses(run: Run) -> None:
    """Only known statuses get out, the limit counts cycles, and the watchdog waits for a CALL."""
    rig = await CoreRig(run, SMALL).boot()
    assert await rig.call(Own.RETURN, Status.COUNT_RANGE) is Status.COUNT_RANGE
    for unknown in (0xFF, 0x100, 1 << 31):
        assert await rig.call(Own.RETURN, unknown) is Status.ROUTINE_FAILED
    assert await rig.call(Own.SPIN, 100, watchdog=6) is Status.OK
    subgraph = rig.start_call(Own.SPIN, FOREVER, cycle_limit=700)
    assert await rig.finish(subgraph) == (Status.ROUTINE_TIMEOUT, 1)
    assert 700 < subgraph.done_cycle - subgraph.issues[1] < 800
    await rig.settle()


@case(SMALL_ENGINE, cycles=40_000, skip_icarus=_SLOW)
async def core_moves_memory(run: Run) -> None:
    """Transfers of any length cross bursts and pages, reads follow writes, and errors show."""
    rig = await CoreRig(run, SMALL, stall=0.2, latency=30).boot()
    for size in (0, 4, 1020, 2100):
        source, middle, target = (n * _OUT - 4 * run.random.randint(1, 300) for n in (1, 2, 3))
        data = run.random.randbytes(size)
        rig.memory.write(source, data)
        rig.memory.write(target - 4, b"\1" * (size + 8))
        assert await rig.call(Own.MOVE, middle, source, size, target) is Status.OK
        assert rig.memory.read(target - 4, size + 8) == b"\1" * 4 + data + b"\1" * 4
    rig.core_port.faulty.append(range(DATA, DATA + 1))
    assert await rig.call(Own.MOVE, _OUT, DATA, 8, _OUT) is Status.READ_ERROR
    assert await rig.call(Own.MOVE, _OUT, _OUT, 8, DATA) is Status.WRITE_ERROR
    assert await rig.call(Own.MOVE, _OUT, _OUT, 6, _OUT) is Status.BAD_ARGUMENT
    assert await rig.call(Own.MOVE, _OUT, _OUT, 8, _OUT) is Status.OK


@case(SMALL_ENGINE, cycles=25_000, skip_icarus=_SLOW)
async def core_posts(run: Run) -> None:
    """A routine posts a window of WQEs and reads their completions, but never an earlier one's."""
    rig = await CoreRig(run, SMALL, stall=0.3).boot()
    await rig.map_qps(2)
    code = Subgraph()
    code.recv(1, DATA, 64, 5)
    code.recv(2, DATA, 64, 5)
    rig.memory.write(DATA, bytes(code))
    assert await rig.call(Own.POST, DATA + LINE_BYTES, 1) is Status.QP_UNMAPPED
    assert await rig.call(Own.POST, DATA, 0, _OUT, 1) is Status.ROUTINE_FAILED
    assert await rig.call(Own.POST, DATA, SMALL.window + 1) is Status.ROUTINE_FAILED
    assert len(rig.requests) == SMALL.window

    subgraph = rig.start_call(Own.POST, DATA, 4, _OUT, 3)
    await run.until(lambda: len(rig.requests) == 8)
    nic, qp = rig.route_of(1)
    for n, (address, request) in enumerate(rig.requests[4:]):
        assert address == {"kind": Kind.REQUEST, "target": Target.NIC, "unit": nic, "queue": qp}
        added = REQUEST.pack(reply_to=request["reply_to"], tag=1000 + n)
        assert REQUEST.pack(**request) == word_of(bytes(code)[:LINE_BYTES]) | added
    for number in (0, 6, 4, 7):
        rig.answer(number, length=number, imm=~number & FOREVER)
    await run.cycles(1_500)
    assert not subgraph.done, "the CALL ended with a request in flight"
    rig.answer(5, status=Status.FLUSHED)
    assert await rig.finish(subgraph) == (Status.FLUSHED, 1)
    replies = _REPLY.iter_unpack(rig.memory.read(_OUT, 3 * _REPLY.size))
    assert list(replies) == [(Kind.COMPLETION, 0, 996 + n, n, ~n & FOREVER, 0) for n in (6, 4, 7)]
    assert await rig.registers.value(Registers.DROPPED) == 1


@case(SMALL_ENGINE, cycles=10_000, skip_icarus=_SLOW)
async def core_posts_when_blocked(run: Run) -> None:
    """While the network takes nothing, a routine's posts wait, and none is lost."""
    rig = await CoreRig(run, SMALL).boot()
    await rig.map_qps(1)
    code = Subgraph()
    code.recv(0, DATA, 64, 5)
    rig.memory.write(DATA, bytes(code))
    rig.outbox.stall = 1
    subgraph = rig.start_call(Own.POST, DATA, SMALL.window)
    await run.cycles(2_000)
    assert not rig.requests
    rig.outbox.stall = 0
    await run.cycles(1_000)
    assert [each["tag"] for _, each in rig.requests] == list(range(1000, 1000 + SMALL.window))
    for number in range(SMALL.window):
        rig.answer(number)
    assert await rig.finish(subgraph) == (Status.OK, 0)


@case(ENGINE, cycles=10_000, skip_icarus=_SLOW)
async def core_posts_beside_wqes(run: Run) -> None:
    """A routine waits for its route while another context's WQEs keep the table busy."""
    rig = await CoreRig(run).boot()
    await rig.map_qps(2)
    code, nops = Subgraph(), Subgraph()
    for qp in range(2):
        code.recv(qp, DATA, 64, 5)
    for _ in range(1_000):
        nops.nop()
    rig.memory.write(DATA, bytes(code))
    for qp in range(2):
        calling = rig.start_call(Own.POST, DATA + qp * LINE_BYTES, 1)
        assert await rig.finish(rig.launch(nops, context=1)) == (Status.OK, 0)
        await run.cycles(500)
        assert len(rig.requests) == qp + 1
        address, _ = rig.requests[qp]
        assert (address["unit"], address["queue"]) == rig.route_of(qp)
        rig.answer(qp)
        assert await rig.finish(calling) == (Status.OK, 0)


@case(ENGINE, cycles=10_000, each=SEQUENCERS, skip_icarus=_SLOW)
async def core_launches(run: Run, by_firmware: bool) -> None:
    """A routine launches a subgraph on its own engine, and hears how it ended."""
    rig = await CoreRig(run).boot(by_firmware)
    code = Subgraph()
    code.set(DATA, 5, add=True, fence=True)
    code.set(DATA + 1, 0)
    rig.memory.write(rig.code_addr(7), bytes(code))
    for wqes, status, index in ((1, Status.OK, 0), (2, Status.ADDR_MISALIGNED, 1)):
        place = {"context": 7, "wqes": wqes, "wqe_addr": rig.code_addr(7)}
        rig.memory.write(DATA + 64, DESCRIPTOR.encode(version=VERSION, **place))
        assert await rig.call(Own.LAUNCH, DATA + 64, _OUT) is Status.OK
        reply = _REPLY.unpack(rig.memory.read(_OUT, _REPLY.size))
        assert reply == (Kind.DONE, status, 77, 0, 0, index)
        assert rig.memory.read(DATA, 1)[0] == 5 * wqes
