"""A design as a chip is when the power comes on: with random bits in every register and RAM."""

import random
import re

from msgengine.hw.lib.cells import SRAM
from msgengine.tb.build.design import Design

_INITIAL_VALUE = re.compile(r"^(  reg .* = |    \S+ ?\[\d+\] = )(\d+)'[hd][0-9a-f]+;$", re.M)
_FILL = """
  integer row, seed = {seed};
  initial begin
    for (row = 0; row < DEPTH; row = row + 1) rows[row] = {{(WIDTH + 31) / 32{{$random(seed)}}}};
    read_data = ~rows[0];
  end
endmodule"""


def powered_up(design: Design, seed: int) -> Design:
    """`design` with other initial values. What has none stays unknown, which is stricter yet."""

    def files() -> dict[str, str]:
        draw = random.Random(seed).getrandbits

        def scramble(found: re.Match[str]) -> str:
            return f"{found[1]}{found[2]}'h{draw(int(found[2])):x};"

        changed = {
            name: _INITIAL_VALUE.sub(scramble, text) for name, text in design.files().items()
        }
        if ram := changed.get(f"{SRAM}.v"):
            changed[f"{SRAM}.v"] = ram.replace("\nendmodule", _FILL.format(seed=draw(31)))
        return changed

    return Design(design.top, files)
