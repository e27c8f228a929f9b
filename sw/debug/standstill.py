"""Where every subgraph stood when a run was stopped, from the engines' status registers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import EngineRegisters, Register, Stall
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import FULL
from msgengine.sw.debug.work import Qp, Subgraph, Wqe, read_peers, read_subgraphs
from msgengine.sw.device import Device

if TYPE_CHECKING:
    from msgengine.sw.driver.chip import Chip
    from msgengine.sw.driver.records import Record
    from msgengine.sw.driver.work import Image


@dataclass(frozen=True)
class Position:
    """A subgraph that was never launched has no `stall`."""

    issued: int = 0
    pending: tuple[int, ...] = ()
    stall: Stall | None = None


class Standstill:
    """The packets of all ranks from the first submission that failed, and how far each got."""

    def __init__(
        self, chips: Sequence["Chip"], packets: Sequence[tuple["Record", "Image"]]
    ) -> None:
        self.peers = read_peers(chips)
        self.devices = [chip.device for chip in chips]
        self.positions: dict[Subgraph, Position] = {}
        self.on_qp = defaultdict[Qp, list[Wqe]](list)
        first = min(record.submission for record, _ in packets if record.status is not Status.OK)
        stopped: set[int] = set()
        for record, image in packets:
            for subgraph in read_subgraphs(record, image) if record.submission >= first else ():
                self._add(subgraph, launched=record.rank not in stopped)
            if record.status is not Status.OK:
                stopped.add(record.rank)

    def _add(self, subgraph: Subgraph, *, launched: bool) -> None:
        if subgraph.record.status is Status.OK:
            self.positions[subgraph] = Position(len(subgraph.wqes), (), Stall.NONE)
        else:
            device = self.devices[subgraph.rank]
            self.positions[subgraph] = _read_position(device, subgraph) if launched else Position()
        for wqe in subgraph.wqes:
            if wqe.qp:
                self.on_qp[wqe.qp].append(wqe)

    def has_issued(self, wqe: Wqe) -> bool:
        return wqe.index < self.positions[wqe.subgraph].issued

    def is_complete(self, wqe: Wqe) -> bool:
        return self.has_issued(wqe) and wqe.index not in self.positions[wqe.subgraph].pending

    def fronts(self) -> list[Wqe]:
        """For each subgraph that was under way, the WQE that held it up."""
        return [
            self.obstacle(subgraph) or subgraph.wqes[min([*position.pending, position.issued])]
            for subgraph, position in self.positions.items()
            if position.stall is not None
            and (position.pending or position.issued < len(subgraph.wqes))
        ]

    def obstacle(self, subgraph: Subgraph) -> Wqe | None:
        """The WQE in flight that its stall cause points to."""
        position = self.positions[subgraph]
        following = subgraph.wqes[position.issued : position.issued + 1]
        distance = following[0].fields["wqe_sync"] if following else 0
        for wqe in (subgraph.wqes[index] for index in position.pending):
            if {
                Stall.WAIT: wqe.opcode == Opcode.WAIT,
                Stall.FENCE: wqe.fields["fence"],
                Stall.WQE_SYNC: wqe.index == position.issued - distance,
                Stall.RX_SYNC: wqe.opcode == Opcode.RECV,
                Stall.SYNC: True,
                Stall.WINDOW: wqe.index == position.issued - FULL.window,
                Stall.TAIL: True,
            }.get(position.stall or Stall.NONE):
                return wqe
        return None


def _read_position(device: Device, subgraph: Subgraph) -> Position:
    def read(register: Register) -> dict[str, int]:
        address = register.address(subgraph.context)
        return register.format.unpack(device.read_register(Target.ENGINE, subgraph.engine, address))

    if read(EngineRegisters.CONTEXT_BASE)["value"] != subgraph.addr:
        return Position()
    status, slots = read(EngineRegisters.CONTEXT_STATUS), read(EngineRegisters.CONTEXT_PENDING)
    issued, record = min(status["issued"], len(subgraph.wqes)), subgraph.record
    # A request that failed only because its peer gave up first has lost its bit.
    dropped = record.subgraph == subgraph.number and record.status is Status.REMOTE_FAILED
    pending = tuple(
        index
        for index in range(max(0, issued - FULL.window), issued)
        if slots["value"] >> index % FULL.window & 1 or (dropped and index == record.wqe_index)
    )
    return Position(issued, pending, Stall(status["stall"]))
