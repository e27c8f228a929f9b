"""The engine's rig, with firmware and with whatever a routine posts."""

from enum import IntEnum, auto
from pathlib import Path
from typing import Self

from msgengine.hw.abi import posted
from msgengine.hw.abi.core import CORE_QUEUES, FIRST_USER_ROUTINE
from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.posted import ADDRESS, Kind, Target
from msgengine.hw.abi.registers import CoreState
from msgengine.hw.abi.registers import EngineRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL, Config
from msgengine.sw.firmware import Firmware
from msgengine.sw.wqe import Subgraph
from msgengine.tb.benches.engine.rig import ENGINE_ID, Rig
from msgengine.tb.benches.engine.subgraph_run import SubgraphRun
from msgengine.tb.testkit import Run

ROUTINES = Path(__file__).with_name("routines.hex")
"""Built ahead from routines.c, so that the benches need no compiler."""

IMAGE_ADDR = 0x2_0000_0000 - 0x240
SEQUENCERS = {"hardware": False, "firmware": True}
FOREVER = (1 << 32) - 1


class Own(IntEnum):
    """The routines of routines.c."""

    RETURN = FIRST_USER_ROUTINE
    SPIN = auto()
    JUMP = auto()
    POKE = auto()
    MOVE = auto()
    POST = auto()
    LAUNCH = auto()
    COUNT = auto()
    RECURSE = auto()


class CoreRig(Rig):
    """`requests` has the address and the fields of each doorbell write that a routine made."""

    def __init__(
        self, run: Run, config: Config = FULL, *, stall: float = 0, latency: int = 1
    ) -> None:
        super().__init__(run, config, stall=stall, latency=latency)
        self.requests: list[tuple[dict[str, int], dict[str, int]]] = []
        self.core_port = self._serve("m_axi_core", latency, stall)

    async def boot(self, by_firmware: bool = False) -> Self:
        await self.registers.write(Registers.SEQUENCER, firmware=by_firmware)
        assert await self.load(Firmware.load(ROUTINES).data) is CoreState.READY
        return self

    async def load(self, image: bytes) -> CoreState:
        self.memory.write(IMAGE_ADDR, image)
        lines = len(image) // LINE_BYTES
        await self.registers.write(Registers.FIRMWARE, addr=IMAGE_ADDR, lines=lines)
        await self.settle()
        return CoreState((await self.registers.read(Registers.CORE_STATUS))["state"])

    def start_call(self, routine: int, *args: int, context: int = 0, **more: int) -> SubgraphRun:
        """The CALL is WQE 1."""
        code = Subgraph()
        code.nop()
        code.call(routine, *args, cycle_limit=more.get("cycle_limit", FOREVER))
        return self.launch(code, context, more.get("watchdog", 0))

    async def call(self, routine: int, *args: int, **more: int) -> Status:
        status, index = await self.finish(self.start_call(routine, *args, **more))
        assert index == (status is not Status.OK), f"{status.name} was blamed on WQE {index}"
        return status

    def answer(self, number: int, **fields: int) -> None:
        """Complete one of `requests`."""
        request = self.requests[number][1]
        message = posted.COMPLETION.pack(opcode=request["opcode"], tag=request["tag"], **fields)
        self.inbox.send(data=message, dest=request["reply_to"])

    def _take_posted(self, beat: dict[str, int]) -> None:
        address, request = ADDRESS.unpack(beat["dest"]), posted.REQUEST.unpack(beat["data"])
        if address["target"] == Target.ENGINE:
            assert address["unit"] == ENGINE_ID, address
            self._loop_back(address["kind"], beat)
        elif address["kind"] == Kind.REQUEST and _is_core(request["reply_to"]):
            self.requests.append((address, request))
        else:
            super()._take_posted(beat)

    def _loop_back(self, kind: int, beat: dict[str, int]) -> None:
        """A routine launches a subgraph on its own engine, and is told when it is done."""
        fields = posted.MESSAGES[Kind(kind)].unpack(beat["data"])
        context = fields["context"]
        if kind == Kind.LAUNCH:
            code = self.memory.read(fields["wqe_addr"], fields["wqes"] * LINE_BYTES)
            self._running[context] = SubgraphRun(context, code, self.config.window)
        else:
            self._running.pop(context).note_done(fields, self.run.cycle)
        self.inbox.send(**beat)


def _is_core(address: int) -> bool:
    return ADDRESS["queue"].get(address) in CORE_QUEUES
