"""What a traced build writes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from msgengine.sw.waves import LAST_CYCLE
from msgengine.tb.build.design import Design

FILE = "dump.fst"
"""Appears in the simulator's working folder, if the run reaches the first cycle."""

_MODULE = re.compile(r"^module (\S+?) ?\((.*?)^endmodule", re.M | re.S)
_INSTANCE = re.compile(r"^  (\S+) +(\S+) +\($", re.M)


@dataclass(frozen=True)
class Dump:
    """The instances to dump, by their paths from the top module, and the cycles."""

    scopes: dict[str, Design]
    first_cycle: int = 0
    last_cycle: int = LAST_CYCLE

    def arguments(self) -> list[str]:
        """For the simulator's command line, with times in nanoseconds."""
        window = [f"+dump_from={self.first_cycle}", f"+dump_until={self.last_cycle + 1}"]
        return [f"+dump_file={FILE}", *window, *(f"+dump_scope={path}" for path in self.scopes)]


def untraced_files(part: Design) -> list[str]:
    """A system leaves out a part's arithmetic lanes and RAM cells, which are most of its wires."""
    return sorted(part.files().keys() - {f"{part.top}.v"})


def instances(design: Design, without: list[str]) -> list[str]:
    """What to add to the path of `design` to reach itself and each module instance below it."""
    text = "\n".join(text for name, text in design.files().items() if name not in without)
    bodies = dict(_MODULE.findall(text))

    def walk(module: str, path: str) -> Iterator[str]:
        yield path
        for child, instance in _INSTANCE.findall(bodies[module]):
            if child in bodies:
                yield from walk(child, f"{path}.{instance} ")

    return list(walk(design.top, ""))
