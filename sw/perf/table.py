"""The text of a sweep. Its lines are those that parsers of nccl-tests' output look for."""

from collections.abc import Sequence
from itertools import groupby

from msgengine.sw.perf.measure import Row, Timing
from msgengine.sw.perf.results import Results, type_name
from msgengine.sw.report import describe_timing
from msgengine.sw.sizes import format_size

_LEFT = {"size": 12, "count": 12, "type": 8, "redop": 6, "root": 6}
_HALF = {"time": 7, "algbw": 6, "busbw": 6, "#wrong": 6}
_COLUMNS = [*_LEFT.items(), *_HALF.items(), *_HALF.items()]
_UNITS = {
    "size": "(B)",
    "count": "(elements)",
    "time": "(us)",
    "algbw": "(GB/s)",
    "busbw": "(GB/s)",
}


def header(results: Results) -> str:
    sizes, repeats, topology = results.sizes, results.repeats, results.topology
    step = f"{sizes.factor}(factor)" if sizes.factor > 1 else f"{sizes.step}(bytes)"
    devices = [
        f" Rank {position:2} Group  0 Pid      0 on {f'rack{topology.rack_of(rank)}':>10} "
        f"device {rank:2} [0000:00:00] msgengine"
        for position, rank in enumerate(results.group)
    ]
    left, half = (sum(columns.values()) + 2 * len(columns) for columns in (_LEFT, _HALF))
    return _comments(
        f"Collective test starting: {results.test_name}",
        f"nThread 1 nGpus {len(results.group)} minBytes {sizes.least} maxBytes {sizes.most} "
        f"step: {step} warmup iters: {repeats.warmup} iters: {repeats.timed} agg iters: 1 "
        f"validation: {repeats.checked} graph: 0",
        "",
        f"Simulated on {results.sim} at {topology.clock_ghz:g} GHz, with {topology.engines} "
        f"engine(s) and {topology.nics} NIC(s) a rank and the {results.doorbell} doorbell",
        *["Sequenced by firmware"] * (results.sequencer == "firmware"),
        f"Assumed: {describe_timing(topology)}",
        f"Limit of the NICs: {topology.payload_gb_per_s:.1f} GB/s of payload",
        *(f"Injected: {fault}" for fault, _ in results.faults),
        "",
        "Using devices",
        *devices,
        "",
        " " * (left - 2) + "out-of-place".center(half) + "in-place".center(half),
        _line([name for name, _ in _COLUMNS])[2:],
        _line([_UNITS.get(name, "") for name, _ in _COLUMNS])[2:],
    )


def line(row: Row) -> str:
    left = [row.size, row.count, type_name(row.dtype), row.op or "none", _root(row)]
    return _line([*map(str, left), *_half(row.out_of_place), *_half(row.in_place)])


def footer(results: Results) -> str:
    """A sweep that stopped early has no average, so that no parser takes it for a whole one."""
    if results.stopped_by:
        return _comments(f"Stopped after {len(results.rows)} row(s): {results.stopped_by}")
    return _comments(
        f"Out of bounds values : {results.wrong} {'FAILED' if results.wrong else 'OK'}",
        f"Avg bus bandwidth    : {results.average_busbw:g} ",
        "",
        f"Algorithms: {_algorithms(results.rows)}",
        f"Collective test concluded: {results.test_name}",
        "",
    )


def _algorithms(rows: Sequence[Row]) -> str:
    """Of the out-of-place runs."""
    spans = (
        f"{name} from {format_size(next(same).size)}"
        for name, same in groupby(rows, lambda row: row.out_of_place.algorithm)
    )
    return ", ".join(dict.fromkeys(spans))


def _root(row: Row) -> int:
    return -1 if row.root is None else row.root


def _half(timing: Timing) -> list[str]:
    figures = zip((timing.time_us, timing.algbw, timing.busbw), _HALF.values(), strict=False)
    wrong = "N/A" if timing.wrong is None else str(timing.wrong)
    return [*(_fit(figure, width) for figure, width in figures), wrong]


def _fit(figure: float, width: int) -> str:
    """With two decimals, or as many as leave room."""
    texts = [f"{figure:.{decimals}f}" for decimals in (2, 1, 0)]
    return next((text for text in texts if len(text) <= width), texts[-1])


def _line(cells: Sequence[str]) -> str:
    return "  ".join(cell.rjust(width) for cell, (_, width) in zip(cells, _COLUMNS, strict=True))


def _comments(*lines: str) -> str:
    return "\n".join(f"# {each}" if each else "#" for each in lines)
