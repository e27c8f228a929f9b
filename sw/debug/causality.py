"""Whether one WQE came before another by the rules, and not by chance."""

from collections.abc import Callable, Iterator

from msgengine.hw.abi.wqe import Opcode
from msgengine.sw.debug.history import History
from msgengine.sw.debug.work import Subgraph, Wqe


def must_follow(
    history: History, later: Wqe, earlier: Wqe, writers: Callable[[int, int], list[Wqe]]
) -> bool:
    """Search back from `later` along flow control, messages and the `writers` of a WAIT's word."""
    pending = [later, history.partners.get(later, later)]
    searched: dict[Subgraph, int] = {}
    while pending:
        wqe = pending.pop()
        if searched.get(wqe.subgraph, -1) >= wqe.index:
            continue
        searched[wqe.subgraph] = wqe.index
        packet, before = wqe.subgraph.record, earlier.subgraph.record
        if wqe.rank == earlier.rank and packet.start_cycle >= before.end_cycle:
            return True
        for needed in _completed_before(wqe):
            causes = [needed, history.partners.get(needed, needed)]
            if earlier in causes[: 1 + (needed.opcode == Opcode.RECV)]:
                return True
            if needed.opcode == Opcode.WAIT:
                wrote = writers(needed.rank, needed.fields["addr"])
                causes += [each for each in wrote if (each.issued or 0) < (needed.completed or 0)]
            pending += causes
    return False


def _completed_before(wqe: Wqe) -> Iterator[Wqe]:
    """What it, or a WQE listed before it, had to wait for."""
    sync = rx_sync = False
    named: set[int] = set()
    for each in reversed(wqe.subgraph.wqes[: wqe.index + 1]):
        holds = each is not wqe and (each.fields["fence"] or each.opcode == Opcode.WAIT)
        if holds or sync or each.index in named or (rx_sync and each.opcode == Opcode.RECV):
            yield each
        sync, rx_sync = sync or bool(each.fields["sync"]), rx_sync or bool(each.fields["rx_sync"])
        named.add(each.index - each.fields["wqe_sync"])
