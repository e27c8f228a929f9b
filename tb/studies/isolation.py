"""How much a modelled GEMM and an AllReduce on the RTL slow each other, through shared memory.

Each runs alone, and then both run back to back, side by side. The GEMMs start first and end last,
so the AllReduces never run alone; and only those GEMMs count that lie wholly within the AllReduces.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from statistics import fmean

from msgengine.sw.cluster import Cluster
from msgengine.sw.errors import RunError
from msgengine.sw.plot import Chart
from msgengine.sw.request import Plan, prepare
from msgengine.sw.run import run_on
from msgengine.sw.topology import Topology
from msgengine.tb.native import tiling
from msgengine.tb.native.gemm import Gemm, GemmRun
from msgengine.tb.progress import track
from msgengine.tb.studies import Figure, Input, Kind, Study
from msgengine.tb.studies._collectives import SIM, checked, network_inputs, request_for

SIDE = 4096
PAPER = Gemm(SIDE, SIDE, SIDE)
RANKS, BYTES = 16, 64 << 20
SWEEP_RANKS, SWEEP_BYTES = 2, 32 << 20
DEPTHS = (16, 64, 128, 256, 512, 1024, 4096)
DTYPE = "float32"

_LEAD_NS = 5000  # by then an AllReduce's packets flow in both directions
_ENDLESS = 1 << 32


@dataclass(frozen=True)
class Pairing:
    """One GEMM and one AllReduce, in cycles: alone, and the mean beside the other."""

    gemm: Gemm
    gemm_alone: int
    gemm_beside: float
    """On the rank where it is longest."""
    all_reduce_alone: float
    """The mean of as many back to back as ran beside the GEMM."""
    all_reduce_beside: float

    @property
    def slowdown_percent(self) -> float:
        return 100 * (self.gemm_beside / self.gemm_alone - 1)

    @property
    def kept_percent(self) -> float:
        return 100 * self.all_reduce_alone / self.all_reduce_beside


def run() -> Study:
    gemms = [*(replace(PAPER, k=depth) for depth in DEPTHS), replace(PAPER, use_sram=False)]
    *sweep, from_hbm = measure(SWEEP_RANKS, SWEEP_BYTES, gemms)
    (paper,) = measure(RANKS, BYTES, [PAPER])
    cycles_per_us = 1000 * Topology(RANKS).clock_ghz
    gemm_us, bound = paper.gemm_alone / cycles_per_us, sweep[0]
    on_few = f"K = {bound.gemm.k}, on {SWEEP_RANKS} ranks"
    figures = {
        "gemm_slowdown_percent": Figure(
            paper.slowdown_percent, f"the paper's GEMM beside AllReduces, on {RANKS} ranks"
        ),
        "all_reduce_kept_percent": Figure(paper.kept_percent, "of their rate alone"),
        "gemm_alone_us": Figure(gemm_us, "a model's time"),
        "gemm_alone_tflop_per_s": Figure(PAPER.flops / gemm_us / 1e6, "the same as a rate"),
        "all_reduce_alone_us": Figure(paper.all_reduce_alone / cycles_per_us, "each, back to back"),
        "without_sram_slowdown_percent": Figure(
            from_hbm.slowdown_percent, f"the same GEMM straight from HBM, on {SWEEP_RANKS} ranks"
        ),
        "memory_bound_slowdown_percent": Figure(bound.slowdown_percent, on_few),
        "memory_bound_all_reduce_kept_percent": Figure(bound.kept_percent, on_few),
    }
    return Study(SIM, _inputs(), figures, _charts(sweep))


def measure(ranks: int, size: int, gemms: Sequence[Gemm]) -> list[Pairing]:
    """Pair each GEMM with AllReduces of `size` bytes."""
    plan = prepare(request_for("all_reduce", ranks, size, dtype=DTYPE))
    with Cluster(sim=SIM, topology=plan.program.topology) as cluster:
        two = _all_reduces(cluster, plan, 2)
    one = None
    pairings = []
    for gemm in track(gemms, f"GEMMs on {ranks} ranks"):
        with Cluster(sim=SIM, topology=plan.program.topology) as cluster:
            one = one or _all_reduces(cluster, plan, 1)
            pairings.append(_pair(cluster, plan, one, two - one, gemm))
    return pairings


def _pair(cluster: Cluster, plan: Plan, first: int, each_next: int, gemm: Gemm) -> Pairing:
    """Alone, the first AllReduce takes `first` cycles, and one queued behind it `each_next`."""
    simulation, lead = cluster.driver.simulation, cluster.topology.cycles(_LEAD_NS)
    gemm_alone = GemmRun(cluster, gemm).wait()
    gemms = GemmRun(cluster, gemm, _ENDLESS)
    simulation.advance(max(0, gemm_alone - 2 * lead))  # so that the second is the first to count
    times = ceil((gemm_alone + 3 * lead) / first)
    cycles = _all_reduces(cluster, plan, times)
    busy_from = simulation.now - cycles + lead
    within = [[len(span) for span in spans if span.start >= busy_from] for spans in gemms.spans]
    if not all(within):
        raise RunError(f"no whole GEMM of K = {gemm.k} ran beside the AllReduces; make them larger")
    alone = first + (times - 1) * each_next
    return Pairing(gemm, gemm_alone, max(map(fmean, within)), alone / times, cycles / times)


def _all_reduces(cluster: Cluster, plan: Plan, times: int) -> int:
    report = checked(run_on(cluster, plan, times=times))
    assert report.result.cycles
    return report.result.cycles


def _charts(sweep: Sequence[Pairing]) -> list[Chart]:
    x = [f"{each.gemm.intensity:.0f}" for each in sweep]
    label, where = "The GEMM's FLOPs a byte", f"{SIDE} x {SIDE} x K, on {SWEEP_RANKS} ranks"
    slowdown = {"GEMM (a model)": [each.slowdown_percent for each in sweep]}
    kept = {"AllReduce": [each.kept_percent for each in sweep]}
    return [
        Chart(f"GEMM of {where}", label, "Slowdown (%)", x, slowdown, {"0.5%": 0.5}, log_y=True),
        Chart("AllReduce beside it", label, "Share of its rate alone (%)", x, kept, {"90%": 90}),
    ]


def _inputs() -> dict[str, Input]:
    published: dict[str, float | str] = {
        "ranks": RANKS,
        "gemm": f"{PAPER.m}x{PAPER.n}x{PAPER.k} {PAPER.dtype}",
        "pe_grid": f"{tiling.ROWS}x{tiling.COLUMNS}",
        "pe_local_bytes": tiling.LOCAL_BYTES,
    }
    assumed: dict[str, float | str] = {
        "tf32_tflop_per_s": tiling.TF32_TFLOP_PER_S,
        "tile_side": tiling.TILE_SIDE,
        "slice_depth_bytes": tiling.SLICE_DEPTH_BYTES,
        "pe_port_bytes_per_cycle": tiling.PORT_BYTES,
        "pe_burst_bytes": tiling.BURST_BYTES,
        "pe_in_flight_bytes": tiling.IN_FLIGHT_BYTES,
        "kept_in_sram_bytes": tiling.KEPT_BYTES,
        "prefetch_steps": tiling.PREFETCH_STEPS,
        "all_reduce_bytes": BYTES,
        "sweep_ranks": SWEEP_RANKS,
        "sweep_all_reduce_bytes": SWEEP_BYTES,
        "dtype": DTYPE,
    }
    return {
        **network_inputs(RANKS, ("sram_tb_per_s", "sram_latency_ns")),
        **{name: Input(value, Kind.PUBLISHED) for name, value in published.items()},
        **{name: Input(value, Kind.ASSUMED) for name, value in assumed.items()},
    }
