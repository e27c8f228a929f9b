"""What one unfinished WQE waits for."""

from collections.abc import Container
from typing import NamedTuple

from msgengine.hw.abi.registers import Stall
from msgengine.hw.abi.wqe import SEMAPHORE_BYTES, Compare, Opcode
from msgengine.sw.debug.standstill import Standstill
from msgengine.sw.debug.work import CONSUMES_A_RECV, Qp, Wqe
from msgengine.sw.names import counted

_UNDER_WAY = "the watchdog is too short for it, or the hardware has lost it"


class Link(NamedTuple):
    """`waits` continues a sentence about a WQE. Either another WQE is to blame, or a `cause`."""

    waits: str
    blamed: Wqe | None = None
    cause: str = ""


def link_of(wqe: Wqe, state: Standstill) -> Link:
    if not state.has_issued(wqe):
        return _not_issued(wqe, state)
    if wqe.opcode == Opcode.WAIT:
        return _unmet(wqe, state)
    if wqe.qp in state.peers:
        return _unmatched(wqe, wqe.qp, state)
    return Link("is in flight", cause=f"{wqe}, waits for no other WQE: {_UNDER_WAY}")


def _not_issued(wqe: Wqe, state: Standstill) -> Link:
    position = state.positions[wqe.subgraph]
    if position.stall is None:
        ahead = next((each for each in state.fronts() if each.rank == wqe.rank), None)
        cause = f"the dispatcher never launched {wqe.subgraph}"
        return Link("waits for the packet before its own", ahead, cause)
    behind = "" if wqe.index == position.issued else f"is behind WQE {position.issued}, which "
    if obstacle := state.obstacle(wqe.subgraph):
        return Link(f"{behind}waits for WQE {obstacle.index} ({position.stall.name})", obstacle)
    cause = f"{wqe.subgraph} waits for no WQE, but for its engine: {_UNDER_WAY}"
    stall = "" if position.stall is Stall.NONE else f" ({position.stall.name})"
    return Link(f"{behind}has not issued{stall}", cause=cause)


def _unmatched(wqe: Wqe, qp: Qp, state: Standstill) -> Link:
    """The nth unfinished message on a connection goes into its nth unfinished RECV."""

    def listed(end: Qp, opcodes: Container[int]) -> list[Wqe]:
        return [each for each in state.on_qp[end] if each.opcode in opcodes]

    def unfinished(wqes: list[Wqe]) -> list[Wqe]:
        return [each for each in wqes if not state.is_complete(each)]

    peer, receives = state.peers[qp], wqe.opcode == Opcode.RECV
    queue = unfinished(listed(qp, (Opcode.RECV,) if receives else (*CONSUMES_A_RECV, Opcode.WRITE)))
    if wqe.opcode != Opcode.WRITE:
        kinds = ((Opcode.RECV,), CONSUMES_A_RECV)
        ours, theirs = listed(qp, kinds[not receives]), listed(peer, kinds[receives])
        place, partners = unfinished(ours).index(wqe), unfinished(theirs)
        wanted, own = ("SEND", "RECV") if receives else ("RECV", "SEND")
        waits = f"waits for rank {peer.rank}"
        if place >= len(partners):
            cause = (
                f"a {wanted} is missing on rank {peer.rank}, which has "
                f"{counted(len(theirs), wanted)} on its QP {peer.number} for the "
                f"{counted(len(ours), own)} of rank {qp.rank}"
            )
            return Link(f"{waits}, which has no {wanted} left for it", cause=cause)
        if not state.has_issued(partner := partners[place]):
            return Link(f"{waits}, whose WQE {partner.index} has not issued", partner)
    if wqe is not queue[0]:
        return Link(f"is behind WQE {queue[0].index} on its QP", queue[0])
    return Link("is in flight", cause=f"rank {peer.rank} is ready for {wqe}: {_UNDER_WAY}")


def _unmet(wait: Wqe, state: Standstill) -> Link:
    addr, compare = wait.fields["addr"], Compare(wait.fields["compare"])
    found = int.from_bytes(state.devices[wait.rank].read_memory(addr, SEMAPHORE_BYTES), "little")
    condition = compare.description.replace("location", f"[{addr:#x}]")
    waits = f"waits for {condition.replace('value', str(wait.fields['value']))}, but it is {found}"
    writers = [
        wqe
        for subgraph in state.positions
        for wqe in subgraph.wqes
        if wqe.writes(wait.rank, range(addr, addr + SEMAPHORE_BYTES), state.peers)
        and not (wqe is wait or (compare >= Compare.GT and _subtracts(wqe)))
    ]
    left = [wqe for wqe in writers if not state.is_complete(wqe)]
    if left:
        writer = min(left, key=lambda wqe: wqe.subgraph is wait.subgraph)
        return Link(f"{waits} until rank {writer.rank}'s WQE {writer.index} writes it", writer)
    place = f"rank {wait.rank}'s address {addr:#x}"
    cause = f"no WQE writes {place}"
    if wait.fields["no_watchdog"]:
        cause += ", and no PE has released it as a trigger"
    if writers:
        cause = f"all that writes {place} is complete: {writers[-1]}"
        cause += f", and {len(writers) - 1} more" if writers[1:] else ""
    return Link(waits, cause=f"the WAIT can never be met: {cause}")


def _subtracts(wqe: Wqe) -> bool:
    adds = wqe.opcode == Opcode.SET and wqe.fields["add"]
    return wqe.opcode == Opcode.WAIT or bool(adds and wqe.fields["value"] >> 63)
