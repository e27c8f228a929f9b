"""Messages and semaphores: what carries data, and word of it, from one strand to another."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from msgengine.hw.abi.wqe import SEMAPHORE_BYTES, Compare, Opcode
from msgengine.tb.programs.arena import Arena, Block
from msgengine.tb.programs.strands import Strand, Wqe

Connect = Callable[[Strand, Strand, int], tuple[int, int]]
"""The QP numbers, at each end, of one of the connections between two strands."""

Span = tuple[Block, int]
"""A block, and an address in it."""

_CONNECTIONS = 2
_WORDS = 1 << 64


@dataclass
class _Way:
    """One direction of a connection. Messages arrive in order, so each vouches for `sent`."""

    qp: int
    peer_qp: int
    sent: int = 0


class Traffic:
    def __init__(
        self,
        strands: list[Strand],
        owners: list[Strand],
        arenas: list[list[Arena]],
        connect: Connect,
        random: Random,
    ) -> None:
        self._strands, self._owners, self._arenas = strands, owners, arenas
        self._connect = connect
        self._random = random
        self._ways: dict[tuple[Strand, Strand, int], _Way] = {}

    def bring(self, strand: Strand, wqes: int) -> None:
        """Have the strands that know of these WQEs tell this one."""
        while missing := wqes & ~strand.reach:
            teller = self._owners[missing.bit_length() - 1]
            self._tell(teller, strand, missing & teller.reach)

    def message(
        self,
        opcode: Opcode,
        ends: tuple[Strand, Strand],
        length: int = 0,
        spans: tuple[Span, Span] | None = None,
        after: int = 0,
    ) -> Wqe:
        """A SEND, WRITE or WRITE_IMM from the first span to the second, with any RECV it needs."""
        sender, receiver = ends
        (source, local), (target, remote) = spans or [(Block(0, 0, 0), 0)] * 2
        way = self._way(sender, receiver)
        users = target.writer | target.readers
        sending = after & ~way.sent | source.writer | (0 if opcode is Opcode.SEND else users)
        receiving = users if opcode is Opcode.SEND else 0
        self.bring(sender, sending)
        self.bring(receiver, receiving)

        fields = {"qp": way.qp, "local_addr": local, "length": length, "lkey": source.key}
        offer = {"qp": way.peer_qp}
        if opcode is Opcode.SEND:
            room = self._random.choice([length, target.addr + target.size - remote])
            offer |= {"local_addr": remote, "length": room, "lkey": target.key}
        else:
            fields |= {"remote_addr": remote, "rkey": target.key}
        if opcode is Opcode.WRITE_IMM:
            fields["imm"] = self._random.getrandbits(32)

        send = sender.append(opcode, fields, sending)
        way.sent |= send.implies
        target.writer, target.readers = send.bit, 0
        source.readers |= send.bit
        if opcode is not Opcode.WRITE:
            receiver.learn(receiver.append(Opcode.RECV, offer, receiving), way.sent)
        sender.learn(send, way.sent)
        return send

    def gather(self, tellers: list[Strand], listener: Strand) -> None:
        """A counting semaphore: each adds its share once its latest results are in."""
        shares = [self._random.getrandbits(60) + 1 for _ in tellers]
        word, told = self._word(listener, 0), 0
        for teller, share in zip(tellers, shares, strict=True):
            latest = teller.recent[-1].writer & teller.reach if teller.recent else 0
            fields = {"addr": word.addr, "value": share, "add": 1}
            told |= teller.append(Opcode.SET, fields, latest).implies
        self._wait(listener, word, Compare.GE, sum(shares), told)

    def _tell(self, teller: Strand, listener: Strand, wqes: int) -> None:
        luck = self._random.random()
        if teller.rank != listener.rank and teller.stream != listener.stream:
            between = listener.rank, teller.stream
            relay = next(each for each in self._strands if (each.rank, each.stream) == between)
            self._tell(teller, relay, wqes)
            self._tell(relay, listener, wqes)
        elif teller.rank != listener.rank and luck < 0.6:
            opcode = Opcode.SEND if luck < 0.4 else Opcode.WRITE_IMM
            self.message(opcode, (teller, listener), after=wqes)
        else:
            old, new, compare, value = self._change()
            word = self._word(listener, old)
            if teller.rank == listener.rank:
                add = luck < 0.5
                fields = {"addr": word.addr, "value": (new - add * old) % _WORDS, "add": add}
                change = teller.append(Opcode.SET, fields, wqes)
            else:
                flag = self._word(teller, new)
                spans = (flag, flag.addr), (word, word.addr)
                ends = teller, listener
                change = self.message(Opcode.WRITE, ends, SEMAPHORE_BYTES, spans, wqes)
            self._wait(listener, word, compare, value, change.implies)

    def _change(self) -> tuple[int, int, Compare, int]:
        """A word before and after, and a comparison that only just tells them apart."""
        old = self._random.getrandbits(self._random.choice([2, 32, 64]))
        new = old ^ 1 << self._random.randrange(64)
        if new > old:
            ordered = [(Compare.GT, old), (Compare.GE, new)]
        else:
            ordered = [(Compare.LT, old), (Compare.LE, new)]
        compare, value = self._random.choice([(Compare.EQ, new), (Compare.NE, old), *ordered])
        return old, new, compare, value

    def _wait(self, strand: Strand, word: Block, compare: Compare, value: int, told: int) -> None:
        options = {name: self._random.random() < 0.3 for name in ("subtract", "no_watchdog")}
        fields = {"addr": word.addr, "compare": compare, "value": value, **options}
        strand.learn(strand.append(Opcode.WAIT, fields), told)

    def _word(self, strand: Strand, value: int) -> Block:
        return self._random.choice(self._arenas[strand.rank]).word(value)

    def _way(self, sender: Strand, receiver: Strand) -> _Way:
        key = sender, receiver, self._random.randrange(_CONNECTIONS)
        if key not in self._ways:
            self._ways[key] = _Way(*self._connect(*key))
        return self._ways[key]
