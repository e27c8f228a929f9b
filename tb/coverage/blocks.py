"""The blocks that coverage and mutation report on, and the cases that exercise each."""

from dataclasses import dataclass
from functools import cache

from msgengine.sw.errors import RunError, UsageError
from msgengine.tb.build import Design
from msgengine.tb.designs import DESIGNS
from msgengine.tb.runner import discovery
from msgengine.tb.runner.discovery import Case


@dataclass(frozen=True)
class Part:
    """The source files that start with one of `files`, and how many mutants are drawn from them.

    Its mutants are tried first on the cases that `likely` names, as for `TEST=`.
    """

    name: str
    mutants: int
    files: tuple[str, ...]
    likely: str = ""


@dataclass(frozen=True)
class Block:
    """A design of `tb.designs`, with every smaller or twinned variant whose name starts alike.

    `other_files` and `other_instances` are inside it, but belong to another block.
    """

    name: str
    design: str
    parts: tuple[Part, ...]
    other_files: tuple[str, ...] = ()
    other_instances: tuple[str, ...] = ()

    @property
    def shipped(self) -> Design:
        return DESIGNS[self.design]

    def part_of(self, file: str) -> Part | None:
        """The first part that has `file`."""
        parts = () if file in self.other_files else self.parts
        return next((part for part in parts if file.startswith(part.files)), None)

    def cases(self) -> dict[Design, list[Case]]:
        """The cases of `make sim` that run on the block, by their design."""
        found: dict[Design, list[Case]] = {}
        for case in _every_case():
            design = case.definition.design
            if design and design.top.startswith(self.shipped.top):
                found.setdefault(design, []).append(case)
        return found


_LIB = "hw/lib/"
_DECODER = "hw/engine/decoder.py", "hw/engine/stride_check.py"
_CORE_CASES = "engine.core_,engine.firmware_,engine.image_,engine.transfers_"
_ENGINE = (
    Part("core", 16, ("hw/engine/core/",), _CORE_CASES),
    Part("control", 30, ("hw/engine/", _LIB)),
)

BLOCKS = {
    block.name: block
    for block in (
        Block("doorbell", "doorbell", (Part("doorbell", 24, ("hw/doorbell/", _LIB)),)),
        Block("dispatcher", "dispatcher", (Part("dispatcher", 24, ("hw/dispatcher/", _LIB)),)),
        Block("decoder", "decoder", (Part("decoder", 10, ("hw/engine/", _LIB)),)),
        Block("nmc", "nmc", (Part("nmc", 30, ("hw/nmc/", _LIB)),)),
        Block("engine", "engine_control", _ENGINE, _DECODER, ("decoder",)),
    )
}


def blocks_named(names: str) -> list[Block]:
    """The blocks in a comma-separated list, or all for an empty one."""
    wanted = list(dict.fromkeys(discovery.terms(names))) or list(BLOCKS)
    for name in wanted:
        if name not in BLOCKS:
            raise UsageError(f"no block is called {name!r}; there are {', '.join(BLOCKS)}")
    return [BLOCKS[name] for name in wanted]


@cache
def _every_case() -> list[Case]:
    selection = discovery.select("", long=False)
    for bench, trace in selection.broken.items():
        raise RunError(f"bench {bench} does not load: {trace.splitlines()[-1]}")
    return selection.cases
