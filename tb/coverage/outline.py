"""The structure of Amaranth's Verilog, as far as coverage needs it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

_NAME = r"\\\S+ |[A-Za-z_]\w*"
_MODULE = re.compile(r"^module (\S+?) ?[(#].*?^endmodule", re.M | re.S)
_DECLARATION = re.compile(
    rf"^ +(input|output|wire|reg) +(?:(?:wire|reg|signed) +)*(\[[^\]]*\])? *({_NAME})(?= *[;=,\n])",
    re.M,
)
_TEMPORARY = re.compile(r"\\\$\d+ ")
_DEFINITION = re.compile(r"^  assign (\\\$\d+ ) = (.*);$", re.M)
_FLIP_FLOP = re.compile(rf"^ +(?:if \(.*\) )?({_NAME})(?:\[[\d:]+\])? <= (.*);$", re.M)
_TWIN = re.compile(r"^(\.awake|\.sleeper|_nmc)\b")
_INLINED_LEVELS = 3


@dataclass(frozen=True)
class Statement:
    """An `assign` or `always` that starts on line `first`.

    `identity` is the same for the same logic in another instance or at other sizes.
    """

    first: int
    lines: list[str]
    identity: tuple[str, int, int]


@dataclass(frozen=True)
class Module:
    """`path` is the instance's, without the top's name or a twin's. The top's is empty."""

    file: str
    first: int
    text: str
    path: str
    is_top: bool

    @property
    def scope(self) -> str:
        """The path with no instance numbers, which all of an engine's contexts share."""
        return re.sub(r"_?\d+\b", "", self.path)

    @cached_property
    def signals(self) -> dict[str, tuple[str, list[int]]]:
        """The range of each signal, and the lines that declare it."""
        found: dict[str, tuple[str, list[int]]] = {}
        for line, match in self._numbered(_DECLARATION):
            found.setdefault(plain(match[3]), (match[2] or "", []))[1].append(line)
        return found

    @cached_property
    def state(self) -> set[str]:
        """The flip-flops, and the ports of the top."""
        names = [name for name, _ in _FLIP_FLOP.findall(self.text)]
        if self.is_top:
            found = _DECLARATION.findall(self.text)
            names += [name for kind, _, name in found if kind in ("input", "output")]
        return {plain(name) for name in names} & self.signals.keys() - {"clk"}

    @cached_property
    def statements(self) -> dict[int, Statement]:
        """The statement on each line that has one with a decision in it."""
        found = [
            (first, lines, re.sub(r"\d+'\w+|\d+", "", self.readable("\n".join(lines))))
            for first, lines in self._statements()
            if lines[1:] or " ? " in lines[0]
        ]
        totals, seen = Counter(shape for *_, shape in found), Counter[str]()
        by_line: dict[int, Statement] = {}
        for first, lines, shape in found:
            statement = Statement(first, lines, (shape, seen[shape], totals[shape]))
            seen[shape] += 1
            by_line |= dict.fromkeys(range(first, first + len(lines)), statement)
        return by_line

    def readable(self, code: str) -> str:
        """`code` in the names of the Amaranth source, with temporaries written out."""
        for _ in range(_INLINED_LEVELS):
            code = _TEMPORARY.sub(lambda name: self._meanings.get(name[0], name[0]), code)
        return re.sub(r"\\(\S+) ", r"\1", code)

    @cached_property
    def _meanings(self) -> dict[str, str]:
        values = {name: f"({value})" for name, value in _DEFINITION.findall(self.text)}
        return values | {value: name for name, value in _FLIP_FLOP.findall(self.text)}

    def _statements(self) -> Iterator[tuple[int, list[str]]]:
        lines = self.text.split("\n")
        for start, line in enumerate(lines):
            if line.startswith(("  assign ", "  always ", "  initial ", "  function ")):
                stop = start + 1
                while lines[stop].startswith(("   ", "  end")):
                    stop += 1
                yield self.first + start, lines[start:stop]

    def _numbered(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
        line, position = self.first, 0
        for match in pattern.finditer(self.text):
            line += self.text.count("\n", position, match.start())
            position = match.start()
            yield line, match


def modules(files: dict[str, str], top: str) -> list[Module]:
    """Every module of the design `top`."""
    found = []
    for file, text in files.items():
        for match in _MODULE.finditer(text):
            name, first = plain(match[1]), 1 + text.count("\n", 0, match.start())
            path = _TWIN.sub("", name.removeprefix(top)).lstrip("._")
            found.append(Module(file, first, match[0], path, is_top=name == top))
    return found


def plain(name: str) -> str:
    """An identifier without Verilog's escape."""
    return name.strip("\\ ")
