"""What a file computes: each chunk's value, as a graph back to the inputs."""

from collections import defaultdict
from dataclasses import dataclass, field

from msgengine.sw.msccl.model import Algorithm, Slot, Step
from msgengine.sw.msccl.order import Order
from msgengine.sw.verify.contents import members
from msgengine.sw.verify.problems import Findings
from msgengine.sw.verify.results import describe_inputs


@dataclass(eq=False, slots=True)
class Value:
    """The reduction of input chunk `chunk` over `ranks`, held by `rank`; or else a `fault`."""

    rank: int
    sources: tuple["Value", ...] = ()
    chunk: int = 0
    ranks: int = 0
    """A bit a rank."""
    fault: str | None = None


@dataclass(slots=True)
class _Cell:
    value: Value | None = None
    writer: Step | None = None
    readers: dict[object, Step] = field(default_factory=dict)
    """The latest of each block."""


class Dataflow:
    """One run in one mode. It reports races and wrong results."""

    def __init__(
        self, algorithm: Algorithm, order: Order, in_place: bool, findings: Findings
    ) -> None:
        self.values: list[Value] = []
        """Apart from the inputs, each after its sources."""
        self._algorithm = algorithm
        self._in_place = in_place
        self._findings = findings
        self._cells = defaultdict[tuple[int, Slot], _Cell](_Cell)
        self._positions: dict[Step, int] = {}
        self._raced: set[tuple[Step, Step]] = set()
        ranks = range(algorithm.ranks)
        for rank in ranks:
            for chunk in range(algorithm.size(rank, "i")):
                self._cell(rank, "i", chunk).value = Value(rank, (), chunk, 1 << rank)

        in_flight: dict[Step, list[Value]] = {}
        for step, known in order.sequence():
            self._positions[step] = len(self._positions)
            message = in_flight.pop(order.sender[step]) if step.action.receives else None
            results = [self._apply(step, n, message, known) for n in range(step.count)]
            if step.action.sends:
                peer = step.block.send or 0
                in_flight[step] = [self._derive(peer, [each], step) for each in results]
        self.root = min(ranks if self._is_rooted else [0], key=lambda n: len(self._faults(n)))
        """The file does not name it, so it is the one that suits the results best."""
        for fault in self._faults(self.root):
            findings.add("wrong_result", fault)

    def outputs(self, rank: int) -> list[Value | None]:
        size = self._algorithm.size(rank, "o")
        return [self._cell(rank, "o", chunk).value for chunk in range(size)]

    @property
    def _is_rooted(self) -> bool:
        return self._algorithm.collective in ("broadcast", "reduce")

    def _cell(self, rank: int, buffer: str, offset: int) -> _Cell:
        """In place, the smaller of input and output is this rank's share of the other."""
        if self._in_place and buffer != "s":
            if self._algorithm.size(rank, buffer) < self._algorithm.chunks:
                offset += rank * self._algorithm.parts
            buffer = "i"
        return self._cells[rank, Slot(buffer, offset)]

    def _apply(self, step: Step, n: int, message: list[Value] | None, known: int) -> Value:
        """Chunk `n` of a step."""
        rank, operands = step.block.rank, [message[n]] if message else []
        for name in step.action.reads:
            buffer, first = step.operands[name]
            cell = self._cell(rank, buffer, first + n)
            self._check_order(step, "reads", buffer, first + n, [cell.writer], known)
            cell.readers[step.block] = step
            fault = f"what {step} read from {buffer}[{first + n}] before anything was there"
            operands.append(cell.value or Value(rank, fault=fault))
        result = operands[0] if len(operands) == 1 else self._derive(rank, operands, step)
        if step.action.writes:
            buffer, first = step.operands["dst"]
            cell = self._cell(rank, buffer, first + n)
            earlier = [cell.writer, *cell.readers.values()]
            self._check_order(step, "writes", buffer, first + n, earlier, known)
            cell.value, cell.writer, cell.readers = result, step, {}
        return result

    def _check_order(
        self, step: Step, verb: str, buffer: str, chunk: int, earlier: list[Step | None], known: int
    ) -> None:
        for other in earlier:
            if other is None or other is step or (other, step) in self._raced:
                continue
            if not known >> self._positions[other] & 1:
                self._raced.add((other, step))
                message = f"{step} {verb} {buffer}[{chunk}], and nothing orders it with {other}"
                self._findings.add("race", message)

    def _derive(self, rank: int, sources: list[Value], step: Step) -> Value:
        first, last = sources[0], sources[-1]
        fault = first.fault or last.fault
        if not fault and first.chunk != last.chunk:
            fault = f"what came of {step}, which mixes chunks {first.chunk} and {last.chunk}"
        elif not fault and len(sources) > 1 and (twice := first.ranks & last.ranks):
            fault = f"what came of {step}, which counts gpu {members(twice)[0]} twice"
        self.values.append(
            Value(rank, tuple(sources), first.chunk, first.ranks | last.ranks, fault)
        )
        return self.values[-1]

    def _wanted(self, rank: int, chunk: int, root: int) -> tuple[int, int]:
        """Which chunk of which ranks' inputs an output chunk must hold."""
        parts, everyone = self._algorithm.parts, (1 << self._algorithm.ranks) - 1
        share, part = divmod(chunk, parts)
        return {
            "all_gather": (part, 1 << share),
            "all_to_all": (rank * parts + part, 1 << share),
            "reduce_scatter": (rank * parts + part, everyone),
            "broadcast": (chunk, 1 << root),
        }.get(self._algorithm.collective, (chunk, everyone))

    def _faults(self, root: int) -> list[str]:
        """The first of each rank."""
        faults = []
        for rank in [root] if self._algorithm.collective == "reduce" else self._algorithm.gpus:
            for chunk, value in enumerate(self.outputs(rank)):
                wanted = self._wanted(rank, chunk, root)
                if value and not value.fault and (value.chunk, value.ranks) == wanted:
                    continue
                found = "nothing" if not value else value.fault or _show(value.chunk, value.ranks)
                writer = self._cell(rank, "o", chunk).writer
                faults.append(
                    f"{'in place' if self._in_place else 'out of place'}, o[{chunk}] of gpu {rank} "
                    f"should hold {_show(*wanted)}, but holds {found}; "
                    + (f"{writer} wrote it last" if writer else "no step writes it")
                )
                break
        return faults


def _show(chunk: int, ranks: int) -> str:
    return f"chunk {chunk} of {describe_inputs(members(ranks))}"
