"""Why a run stuck: the chain of who waits for whom."""

from msgengine.hw.abi.wqe import Compare, Opcode
from msgengine.sw.verify.machine import Context, Machine
from msgengine.sw.verify.problems import Findings
from msgengine.sw.verify.program import Thread, Wqe

_MOST_LINKS = 8


def report_deadlocks(machine: Machine, findings: Findings) -> bool:
    """One problem for each cycle or dead end, and none for what merely waits behind it."""
    explained: set[Thread] = set()
    for context in machine.contexts.values():
        chain: dict[Thread, _Link] = {}
        thread: Thread | None = context.thread
        while thread and thread not in explained and machine.contexts[thread].blocker:
            explained.add(thread)
            chain[thread] = _Link(machine, machine.contexts[thread])
            thread = chain[thread].next_thread
        links = list(chain.values())
        if thread in chain:
            _report(links[list(chain).index(thread) :], findings)
        elif links and thread is None:
            _report(links[-1:], findings)
    return bool(explained)


def _report(links: list["_Link"], findings: Findings) -> None:
    texts = [link.text for link in links[:_MOST_LINKS]]
    if len(links) > _MOST_LINKS:
        texts.append(f"and so on, round {len(links)} subgraphs")
    wqes = dict.fromkeys(wqe for link in links for wqe in link.wqes)
    findings.add("deadlock", "; ".join(texts), *wqes, certain=all(link.certain for link in links))


class _Link:
    """Why one subgraph cannot go on."""

    def __init__(self, machine: Machine, context: Context) -> None:
        assert context.blocker
        self._machine = machine
        self.certain = True
        self.next_thread: Thread | None = None
        blocker, reason = context.blocker
        self.wqes = [blocker]
        self.text = f"{blocker} "
        if reason not in ("end", "order"):
            held = context.thread.wqes[context.issued]
            self.wqes.insert(0, held)
            self.text = f"{held} is held, through {reason}, by {_local(blocker)}, which "
        self.text += self._wait(blocker) if blocker.opcode is Opcode.WAIT else self._rdma(blocker)

    def _rdma(self, wqe: Wqe) -> str:
        program, text = self._machine.program, "needs"
        sender = program.peers[wqe.end] if wqe.opcode is Opcode.RECV else wqe.end
        route = program.routes[sender]
        if wqe.opcode is Opcode.RECV:
            position, partners, missing = route.recvs.index(wqe), route.consumers, "a SEND"
        else:
            first = self._machine.wires[sender].messages[0][0]
            position, partners, missing = route.consumers.index(first), route.recvs, "a RECV"
            text = text if first is wqe else f"is behind {_local(first)} on its QP, which needs"
        if position >= len(partners):
            return f"{text} {missing} that rank {program.peers[wqe.end].rank} never posts"
        return f"{text} {self._needs(partners[position])}"

    def _wait(self, wait: Wqe) -> str:
        value, addr = self._machine.memory.value_for(wait), wait.fields["addr"]
        text = f"waits for {addr:#x} to be {Compare(wait.fields['compare']).name} "
        text += str(wait.fields["value"])
        if value is None:
            self.certain = False
            return f"{text}; that depends on data, so the verifier cannot prove that it ends"
        if writer := self._later_writer(wait):
            return f"{text}, but it is {value} until {self._needs(writer)}"
        return f"{text}, but it is {value}, and no WQE is left to change it"

    def _later_writer(self, wait: Wqe) -> Wqe | None:
        """Another subgraph's, if there is one."""
        program, found = self._machine.program, None
        for thread, context in self._machine.contexts.items():
            unfinished = [wqe for wqe in context.unheard.values() if not wqe.at_end]
            for wqe in (*unfinished, *thread.wqes[context.issued :]):
                rank, span = program.destination(wqe)
                hits = rank == wait.thread.rank and wait.fields["addr"] in program.polled(
                    rank, span
                )
                if hits and wqe.opcode is not Opcode.WAIT:
                    if thread is not wait.thread:
                        return wqe
                    found = found or wqe
        return found

    def _needs(self, wqe: Wqe) -> str:
        self.wqes.append(wqe)
        self.next_thread = wqe.thread
        return str(wqe)


def _local(wqe: Wqe) -> str:
    return str(wqe).removeprefix(f"{wqe.thread} ")
