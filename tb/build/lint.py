"""Verilator's `-Wall`, and the waivers that ship with the Verilog."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from msgengine.hw.lib.cells import CLOCK_GATE, SRAM
from msgengine.tb.build import cache, settings, tools
from msgengine.tb.build.design import Design

# A rule, the messages that are waived, and why.
_Waiver = tuple[str, str, str]

_SPARE_PINS = (
    *(f"iBusWishbone_{name}" for name in ("CYC", "CTI", "BTE", "WE", "SEL", "DAT_MOSI")),
    *(f"dBusWishbone_{name}" for name in ("CYC", "CTI", "BTE")),
)
_GENERATED: list[_Waiver] = [
    ("DECLFILENAME", "*", "One file holds a top and its submodules."),
    (
        "PROCASSINIT",
        "*",
        "Registers have initial values for simulation. Nothing relies on them: the proofs start "
        "from any state, and the power-up check from random ones.",
    ),
    (
        "UNUSEDSIGNAL",
        "*",
        "Each field of a struct has a wire that only waveforms read, and a block is handed whole "
        "formats, of which it reads some fields.",
    ),
    (
        "WIDTHEXPAND",
        "*",
        "Amaranth has sized every operator. Yosys then drops the leading zeros of its operands.",
    ),
    ("WIDTHTRUNC", "Logical operator LOGNOT *", "Yosys writes `x == 0` as `!x`."),
    ("WIDTHTRUNC", "*Assign RHS's SHIFTR generates *", "Yosys writes `x[n]` as `x >> n`."),
    (
        "CASEINCOMPLETE",
        "*",
        "A default is assigned before each `case`. LATCH, which would show if not, is not waived.",
    ),
    *(
        ("PINMISSING", f"*'{pin}'*", "An output of the processor that the bus has no use for.")
        for pin in _SPARE_PINS
    ),
]
_THIRD_PARTY: list[_Waiver] = [
    *(
        (rule, "*", "The processor's file is as its authors published it.")
        for rule in ("DECLFILENAME", "UNUSEDSIGNAL", "UNUSEDPARAM")
    ),
    ("WIDTHTRUNC", "*Assign RHS's SHIFTR generates *", "SpinalHDL drops the bits shifted in."),
    ("PROCASSINIT", "*'CsrPlugin_m*", "The cycle and instruction counters, which nothing reads."),
    *(
        ("UNDRIVEN", f"*{name}'*", "It leads to nothing that the processor reads.")
        for name in ("fetch_isRemoved", "rsp_bypassTranslation", "IBusCachedPlugin_rspCounter")
    ),
]
_NOT_WAIVED = (f"{SRAM}.v", f"{CLOCK_GATE}.v")


def waivers(top: str, names: Iterable[str]) -> str:
    """A Verilator configuration file for the files `names`. Hand-written cells get no waiver."""
    generated = [name for name in sorted(names) if name.startswith(top)]
    others = sorted(set(names) - {*generated, *_NOT_WAIVED})
    lines = ["`verilator_config", f"// Name this file before those of {top}.f."]
    for files, waived in ((generated, _GENERATED), (others, _THIRD_PARTY)):
        for rule, message, reason in waived if files else ():
            match = "" if message == "*" else f' -match "{message}"'
            lines += ["", f"// {reason}"]
            lines += [f'lint_off -rule {rule} -file "*{name}"{match}' for name in files]
    return "\n".join(lines) + "\n"


def warnings(design: Design) -> list[str]:
    """The first line of each warning that is not waived. Cached by content."""
    tool, files = tools.require("verilator"), design.files()
    inputs = {f"{design.top}.vlt": waivers(design.top, files), **files}
    options = ["--lint-only", "-Wall", "-Wno-fatal", "--top-module", design.top]

    def make(folder: Path) -> None:
        cache.write_files(folder, inputs)
        printed = tool.run([tool.path, *options, *inputs], folder)
        found = re.findall(r"^%Warning.*", printed, re.M)
        (folder / "warnings.json").write_text(json.dumps(found))

    shelf = settings.build_dir() / "lint" / design.top
    folder = cache.entry(shelf, [inputs, options, tool.version], make)
    return list(json.loads((folder / "warnings.json").read_text()))
