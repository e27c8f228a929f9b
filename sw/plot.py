"""Charts of sweeps. They are plain data until drawn, so only drawing needs matplotlib."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING

from msgengine.sw.errors import ToolError, UsageError
from msgengine.sw.outfile import check_output_file, write_file
from msgengine.sw.sizes import format_size

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = ("png", "svg", "pdf")
_PANEL_INCHES = (6.4, 4.4)


@dataclass(frozen=True)
class Chart:
    """Series over one x axis: lines if `x` holds numbers, and bars if it holds names."""

    title: str
    x_label: str
    y_label: str
    x: Sequence[float] | Sequence[str]
    series: Mapping[str, Sequence[float]]
    """A line may have NaN where it has no point."""
    limits: Mapping[str, float] = field(default_factory=dict)
    """Horizontal lines to compare with."""
    x_is_bytes: bool = False
    """Space `x` by powers of two, and label it in KiB and MiB."""
    log_y: bool = False
    """If the values span a factor of ten at least."""


def check_plot_file(path: Path) -> None:
    """Refuse before a long run what `write_plot` would refuse after it."""
    if _format(path) not in FORMATS:
        endings = ", ".join(f".{ending}" for ending in FORMATS)
        raise UsageError(f"cannot plot to {path}: the name must end in one of {endings}")
    check_output_file(path)
    if find_spec("matplotlib") is None:
        raise ToolError("--plot needs matplotlib; install it with: pip install matplotlib")


def write_plot(path: Path, charts: Sequence[Chart]) -> None:
    """One panel a chart, side by side."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    width, height = _PANEL_INCHES
    image = io.BytesIO()
    with rc_context({"text.parse_math": False}):  # titles may hold the user's file names
        figure = Figure((width * len(charts), height), layout="constrained")
        for place, chart in enumerate(charts, 1):
            _draw(figure.add_subplot(1, len(charts), place), chart)
        figure.savefig(image, format=_format(path), dpi=150)
    write_file(path, image.getvalue())


def _format(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")


def _draw(axes: "Axes", chart: Chart) -> None:
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    if any(isinstance(x, str) for x in chart.x):
        _draw_bars(axes, chart)
    else:
        for name, values in chart.series.items():
            points = [(x, y) for x, y in zip(chart.x, values, strict=True) if not isnan(y)]
            axes.plot(*zip(*points, strict=True), marker="o", markersize=4, label=name)
    for (name, level), dashes in zip(chart.limits.items(), ("--", ":", "-."), strict=False):
        axes.axhline(level, color="0.35", linestyle=dashes, linewidth=1, label=name)
    if chart.x_is_bytes:
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: format_size(int(size))))
    positive = [value for values in chart.series.values() for value in values if value > 0]
    span = max(positive) / min(positive) if positive else 1
    if chart.log_y and span >= 10:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 1000 else (1,)))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_ylim(bottom=0)
    axes.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
    axes.grid(alpha=0.3)
    axes.set_axisbelow(True)
    if len(chart.series) + len(chart.limits) > 1:
        axes.legend()


def _draw_bars(axes: "Axes", chart: Chart) -> None:
    width = 0.8 / len(chart.series)
    for number, (name, values) in enumerate(chart.series.items()):
        shift = (number + 0.5) * width - 0.4
        bars = axes.bar([place + shift for place in range(len(values))], values, width, label=name)
        axes.bar_label(bars, fmt="%.4g", fontsize=8)
    names = [str(name) for name in chart.x]
    axes.set_xticks(range(len(names)), names, rotation=30 if len(names) > 5 else 0)
