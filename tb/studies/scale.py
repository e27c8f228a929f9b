"""What a checked AllReduce on the RTL costs the host, against ranks and against bytes.

Each point is a whole `msgengine run` on one core, without builds. Its processor time depends on the
machine, and its memory hardly does.
"""

from collections.abc import Sequence

import numpy as np

from msgengine.sw.plot import Chart
from msgengine.sw.sizes import format_size
from msgengine.sw.topology import Topology
from msgengine.tb.progress import track
from msgengine.tb.studies import Figure, Input, Kind, Study
from msgengine.tb.studies._collectives import DTYPE, SIM
from msgengine.tb.studies._commands import Measured, build_native, measure_run
from msgengine.tb.studies._inputs import topology_inputs

RANKS, SMALL = (16, 32, 64, 128), 64 << 10
SIZES = (1 << 20, 4 << 20, 16 << 20)
"""On the fewest ranks."""
FAR = 4096

_MB, _MIB = 1e6, 1 << 20


def run() -> Study:
    return measure(RANKS, SIZES)


def measure(ranks: Sequence[int], sizes: Sequence[int]) -> Study:
    build_native()
    points = [(count, SMALL) for count in ranks] + [(ranks[0], size) for size in sizes]
    runs = [_all_reduce(*point) for point in track(points, "Runs")]
    by_ranks, by_size = runs[: len(ranks)], runs[len(ranks) :]
    cpu_s, mb = _costs(by_ranks)
    mib = [ranks[0] * size / _MIB for size in sizes]
    s_per_mib, mb_per_mib = (_slope(mib, costs) for costs in _costs(by_size))
    most = f"{ranks[-1]} ranks of {format_size(SMALL)}"
    mb_per_rank = _slope(ranks, mb)
    figures = {
        "most_ranks_cpu_s": Figure(cpu_s[-1], most),
        "most_ranks_gb": Figure(mb[-1] / 1000, most),
        "most_ranks_cycles": Figure(by_ranks[-1].report["cycles"], most),
        "cpu_growth_ratio": Figure(cpu_s[-1] / cpu_s[-2], f"from {ranks[-2]} to {ranks[-1]} ranks"),
        "mb_per_rank": Figure(mb_per_rank, "the slope over ranks"),
        "cpu_s_per_mib": Figure(s_per_mib, "the slope over the inputs of all ranks"),
        "mb_per_mib": Figure(mb_per_mib, "the slope over the inputs of all ranks"),
        f"gb_for_{FAR}_ranks": Figure(FAR * mb_per_rank / 1000, "extrapolated, before any data"),
    }
    inputs = {
        **topology_inputs(Topology(ranks[-1]), "engines", "nics", "rack_size"),
        "dtype": Input(DTYPE, Kind.ASSUMED),
    }
    charts = [
        *_charts(f"{format_size(SMALL)} a rank", "Ranks", ranks, by_ranks),
        *_charts(f"{ranks[0]} ranks", "MiB a rank", [size / _MIB for size in sizes], by_size),
    ]
    return Study(SIM, inputs, figures, charts)


def _all_reduce(ranks: int, size: int) -> Measured:
    return measure_run(["all_reduce", "--ranks", ranks, "--size", size, "--dtype", DTYPE])


def _costs(runs: Sequence[Measured]) -> tuple[list[float], list[float]]:
    return [each.cpu_s for each in runs], [each.peak_bytes / _MB for each in runs]


def _slope(x: Sequence[float], y: Sequence[float]) -> float:
    return float(np.polyfit(x, y, 1)[0])


def _charts(title: str, label: str, x: Sequence[float], runs: Sequence[Measured]) -> list[Chart]:
    return [
        Chart(title, label, cost, x, {"measured": values})
        for cost, values in zip(("Processor time (s)", "Memory (MB)"), _costs(runs), strict=True)
    ]
