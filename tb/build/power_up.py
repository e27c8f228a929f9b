"""A design as a chip is when the power comes on: with random bits in every register and RAM."""

import random
import re

from msgengine.hw.lib.cells import SRAM
from msgengine.tb.build.design import Design

_MODULE = re.compile(r"^module \S*?(\w+) ?\(.*?^endmodule", re.M | re.S)
_INITIALISER = re.compile(r"^  reg [^\n]*|^  initial begin$.*?^  end$", re.M | re.S)
_VALUE = re.compile(r"^(.* = )(\d+)'[hd][0-9a-f]+;$", re.M)
_FILL = """
  integer row, seed = {seed};
  initial begin
    for (row = 0; row < DEPTH; row = row + 1) rows[row] = {{(WIDTH + 31) / 32{{$random(seed)}}}};
    read_data = ~rows[0];
  end
endmodule"""


def powered_up(design: Design, seed: int) -> Design:
    """`design` with other initial values. What has none stays unknown, which is stricter yet.

    A value depends on its name and its module's, so the two halves of `Twins` power up alike.
    """

    def scrambled(module: re.Match[str]) -> str:
        def draw(value: re.Match[str]) -> str:
            bits = random.Random(f"{seed} {module[1]} {value[1]}").getrandbits(int(value[2]))
            return f"{value[1]}{value[2]}'h{bits:x};"

        return _INITIALISER.sub(lambda found: _VALUE.sub(draw, found[0]), module[0])

    def files() -> dict[str, str]:
        changed = {name: _MODULE.sub(scrambled, text) for name, text in design.files().items()}
        if ram := changed.get(f"{SRAM}.v"):
            fill = _FILL.format(seed=random.Random(seed).getrandbits(31))
            changed[f"{SRAM}.v"] = ram.replace("\nendmodule", fill)
        return changed

    return Design(design.top, files)
