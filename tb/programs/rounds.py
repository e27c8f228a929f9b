"""A round: one cluster, and program after program on it. All of it follows from one seed."""

from collections import Counter

from msgengine.hw.abi.registers import Stall
from msgengine.hw.abi.wqe import OPERAND_TYPES, SOURCES, Compare, Opcode
from msgengine.hw.config import FULL
from msgengine.sw.errors import RunError
from msgengine.tb.programs.generator import Program
from msgengine.tb.programs.shape import Shape
from msgengine.tb.programs.trial import Trial

_PROGRAM_WQES = 2_000
_FLOW = ("wqe_sync", "fence", "rx_sync", "sync")
_STALLS = [stall.name.lower() for stall in Stall if stall is not Stall.NONE]
_LINE = FULL.nmc_bytes

Tally = Counter[tuple[object, ...]]
"""How often each thing came up, by its group and its place in that."""

GROUPS = {
    "opcodes, by flow-control fields set": len(Opcode) << len(_FLOW),
    "operators, by element type": sum(map(len, OPERAND_TYPES.values())),
    "numbers of sources": len(SOURCES),
    "comparisons, with and without subtract": 2 * len(Compare),
    "COPY source offsets in a beat": _LINE,
    "COPY result offsets in a beat": _LINE,
    "stall causes, in the RTL's counters": len(_STALLS),
}
"""How many things each group has."""

_FLOWS, _OPERATORS, _SOURCES, _COMPARISONS, _SRC_OFFSETS, _DST_OFFSETS, _STALL_CAUSES = GROUPS


def run_round(shape: Shape, sim: str, seed: int, wqes: int) -> Tally:
    """At least `wqes` WQEs. The first difference between `sim` and the reference is a RunError."""
    tally = Tally()
    with Trial(shape, sim, seed) as trial:
        while (left := wqes - tally["WQEs",]) > 0:
            program = trial.draw(min(left, _PROGRAM_WQES))
            try:
                tally["REDUCEs that raised a flag",] += trial.compare(program)
            except RunError as error:
                raise RunError(f"program {tally['programs',]} ({shape}): {error}") from error
            _count(program, tally)
        counters = trial.compare_counters()
    tally.update((_STALL_CAUSES, s) for s in _STALLS if counters[f"engine.stall_cycles.{s}"])
    tally[f"WQEs with the {shape.doorbell} doorbell",] = tally["WQEs",]
    tally[f"WQEs with the {shape.sequencer} sequencer",] = tally["WQEs",]
    return tally


def _count(program: Program, tally: Tally) -> None:
    subgraphs = [wqes for strand in program.strands for wqes in strand.subgraphs]
    tally["WQEs",] += sum(map(len, subgraphs))
    tally["programs",] += 1
    tally["subgraphs",] += len(subgraphs)
    for wqe in (wqe for wqes in subgraphs for wqe in wqes):
        fields = wqe.fields
        tally[_FLOWS, wqe.opcode, *[bool(fields.get(name)) for name in _FLOW]] += 1
        if wqe.opcode is Opcode.REDUCE:
            tally[_OPERATORS, fields["op"], fields["dtype"]] += 1
            tally[_SOURCES, fields["sources"]] += 1
        elif wqe.opcode is Opcode.WAIT:
            tally[_COMPARISONS, fields["compare"], fields["subtract"]] += 1
        elif wqe.opcode is Opcode.COPY:
            tally[_SRC_OFFSETS, fields["src"] % _LINE] += 1
            tally[_DST_OFFSETS, fields["dst"] % _LINE] += 1
