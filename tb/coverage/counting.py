"""Makes a design that counts its own coverage."""

import re
from collections.abc import Iterable, Iterator

from msgengine.sw.errors import RunError
from msgengine.tb.build import Design
from msgengine.tb.build.verilator import COVERAGE
from msgengine.tb.coverage.outline import Module, modules
from msgengine.tb.plan.rows import Point

_SIGNAL = re.compile(r"(?<![\w'$.])[A-Za-z_][\w.$]*")


def counting(design: Design, points: Iterable[Point]) -> Design:
    """`design` with a cover statement for each point. Every line keeps its number."""
    files = design.files()
    outline = modules(files, design.top)
    covers: dict[Module, list[str]] = {}
    for point in points:
        for module in hosts(point, outline):
            covers.setdefault(module, []).append(_cover(point, design.top))
    for module, statements in covers.items():
        text = " ".join([module.text.removesuffix("\nendmodule"), *statements]) + "\nendmodule"
        files[module.file] = files[module.file].replace(module.text, text)
    rules = ["`verilator_config\n", *(rule for module in outline for rule in _uncounted(module))]
    return Design(design.top, lambda: {**files, COVERAGE: "".join(rules)})


def hosts(point: Point, outline: list[Module]) -> list[Module]:
    """The modules in which `point` is sampled. It is an error if one lacks a signal."""
    found = [m for m in outline if m.scope == point.scope and (point.scope or m.is_top)]
    if not found:
        raise RunError(f"cover point {point.name}: there is no instance {point.scope!r}")
    for module in found:
        if missing := sorted({*_SIGNAL.findall(point.when)} - module.signals.keys()):
            place = f"{module.path or 'the top'} of {module.file}"
            raise RunError(f"cover point {point.name}: {place} has no {', '.join(missing)}")
    return found


def label(point: Point) -> str:
    """The name of the point's cover statement."""
    return "point_" + re.sub(r"\W", "_", point.name)


def _cover(point: Point, top: str) -> str:
    when = _SIGNAL.sub(lambda name: f"\\{name[0]} ", point.when)
    return f"{label(point)}: cover property (@(posedge {top}.clk) !{top}.rst && ({when}));"


def _uncounted(module: Module) -> Iterator[str]:
    """Most wires are temporaries or second names, whose toggles would say nothing new."""
    kept = sorted(line for name in module.state for line in module.signals[name][1])
    declared = [line for _, lines in module.signals.values() for line in lines]
    if not module.file.startswith("msgengine_") or not declared:
        return
    start = module.first
    for stop in *kept, max(declared) + 1:
        if start < stop:
            yield f'coverage_off -file "{module.file}" -lines {start}-{stop - 1}\n'
        start = stop + 1
