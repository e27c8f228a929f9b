"""Judges one design against the rules that every block keeps."""

from dataclasses import dataclass

from msgengine.tb.build import Design
from msgengine.tb.build.yosys import synthesise
from msgengine.tb.synth import netlist
from msgengine.tb.synth.blocks import Share, share_out

MAX_LEVELS = 12
_PATHS_SHOWN = 12


@dataclass(frozen=True)
class Report:
    """`levels` and `deepest` are None if a loop leaves the depth undefined."""

    luts: int
    flip_flops: int
    ram_bits: int
    levels: int | None
    deepest: str | None
    problems: list[str]
    blocks: dict[str, Share]


def measure(design: Design) -> Report:
    """Synthesise `design`, unless the cache has it, and check its depth, latches and loops."""
    mapped = netlist.read(synthesise(design))
    problems = [f"latch: {name}" for name in sorted(set(map(netlist.bus, mapped.latches)))]
    try:
        paths = netlist.deepest_paths(mapped)
    except netlist.Loop as loop:
        paths = []
        problems.append(f"combinational loop: {_route(loop.nets)}")
    too_deep = [path for path in paths if path.levels > MAX_LEVELS]
    problems += [f"{path.levels} levels: {_describe(path)}" for path in too_deep[:_PATHS_SHOWN]]
    if len(too_deep) > _PATHS_SHOWN:
        problems.append(f"{len(too_deep) - _PATHS_SHOWN} more signals are over {MAX_LEVELS} levels")
    levels, deepest = (paths[0].levels, _describe(paths[0])) if paths else (None, None)
    sizes = len(mapped.luts), len(mapped.flip_flops), sum(mapped.rams.values())
    return Report(*sizes, levels, deepest, problems, share_out(design, mapped, paths))


def _describe(path: netlist.LogicPath) -> str:
    return _route([*path.nets, path.end])


def _route(nets: list[str]) -> str:
    """Both ends, and between them the nets that the source names: mapping invents the others."""
    named = [net for net in nets if "$" not in net and not net.rpartition(".")[2].startswith("_")]
    return " > ".join(dict.fromkeys([nets[0], *named, nets[-1]]))
