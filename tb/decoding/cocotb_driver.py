"""The cocotb test module that feeds `DecoderProbe`, one WQE a cycle.

It reads and writes files in its working folder. It imports little, because starting up is most of
the time that a check takes.
"""

import json
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles

from msgengine.hw.abi.format import Format
from msgengine.hw.abi.wqe import HEADER, WQES
from msgengine.tb.decoding import ANSWERS, QUESTIONS

_RESET_CYCLES = 4
_MOST_LATENCY = 1000


def _ports(dut: Any, layout: Format) -> list[tuple[str, Any]]:
    return [(field.name, dut[f"o_{field.name}"]) for field in layout.fields]


@cocotb.test()
async def decode(dut: Any) -> None:
    """Answer each `[word, index]` with `[status, fields]`."""
    questions = json.loads(Path(QUESTIONS).read_text())
    header = _ports(dut, HEADER)
    ports = {int(opcode): _ports(dut, layout) for opcode, layout in WQES.items()}
    dut.rst.value, dut.i_valid.value, dut.i_wqe.value, dut.i_index.value = 1, 0, 0, 0
    Clock(dut.clk, 1, "ns", impl="gpi").start(start_high=False)
    await ClockCycles(dut.clk, _RESET_CYCLES)
    dut.rst.value, dut.i_valid.value = 0, 1

    answers: list[tuple[int, dict[str, int]]] = []
    for cycle in range(len(questions) + _MOST_LATENCY):
        if cycle < len(questions):
            dut.i_wqe.value, dut.i_index.value = questions[cycle]
        elif cycle == len(questions):
            dut.i_valid.value = 0
        await dut.clk.rising_edge
        if dut.o_valid.value:
            shown = ports.get(dut.o_opcode.value.to_unsigned(), header)
            fields = {name: int(port.value) for name, port in shown}
            answers.append((int(dut.o_status.value), fields))
        if len(answers) == len(questions):
            Path(ANSWERS).write_text(json.dumps(answers))
            return
    raise TimeoutError(f"the decoder answered {len(answers)} of {len(questions)} WQEs")
