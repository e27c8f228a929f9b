"""How near `auto` comes to the quickest built-in algorithm, from 1 KiB to 16 MiB.

A rival is simulated only if its lower bound leaves it room to be 10% quicker than `auto`. Otherwise
that bound stands for its time, so each figure is an upper bound on what `auto` loses.
"""

from dataclasses import dataclass
from itertools import product

from msgengine.sw.compiler.slicing import Estimate
from msgengine.sw.plot import Chart
from msgengine.sw.topology import Topology
from msgengine.tb.progress import track
from msgengine.tb.studies import Figure, Study
from msgengine.tb.studies._collectives import SIM, measure, network_inputs

COLLECTIVES = ("all_reduce", "reduce_scatter", "all_gather")
RANKS = (4, 16, 32)
SIZES = tuple(1 << log2 for log2 in range(10, 25, 2))
ALLOWED = 1.1


@dataclass(frozen=True)
class Race:
    """One collective at one size. Times are in microseconds."""

    algorithm: str
    time: float
    estimate: float
    simulated: dict[str, float]
    bounded: dict[str, float]

    @property
    def ratio(self) -> float:
        return self.time / min([self.time, *self.simulated.values(), *self.bounded.values()])


def run() -> Study:
    cases = list(product(COLLECTIVES, RANKS, SIZES))
    races = {case: race(*case) for case in track(cases, "Collectives, ranks and sizes")}
    worst = "auto's time over the best algorithm's is at most this"
    figures = {
        f"{name}_{ranks}_ranks_ratio": Figure(
            max(races[name, ranks, s].ratio for s in SIZES), worst
        )
        for name, ranks in product(COLLECTIVES, RANKS)
    }
    error = max(abs(each.estimate / each.time - 1) for each in races.values())
    figures["estimate_error_percent"] = Figure(
        100 * error, "the cost model's worst, for its choice"
    )
    simulated = sum(len(each.simulated) for each in races.values())
    bounded = sum(len(each.bounded) for each in races.values())
    figures["rivals_simulated"] = Figure(simulated, "runs of other algorithms")
    figures["rivals_bounded"] = Figure(bounded, "runs that a lower bound made needless")
    charts = [
        Chart(
            f"{name} by auto",
            "Size",
            "Time (us)",
            SIZES,
            {
                f"{ranks} ranks": [races[name, ranks, size].time for size in SIZES]
                for ranks in RANKS
            },
            x_is_bytes=True,
            log_y=True,
        )
        for name in COLLECTIVES
    ]
    inputs = network_inputs(max(RANKS), ("rack_size", "cross_rack_path_ns"))
    return Study(SIM, inputs, figures, charts)


def race(collective: str, ranks: int, size: int) -> Race:
    report = measure(collective, ranks, size)
    program, time = report.program, report.as_json()["time_us"]
    estimates = {each.algorithm: each.estimate for each in program.candidates}
    own = estimates.pop(program.algorithm)
    simulated, bounded = {}, {}
    for rival, estimate in estimates.items():
        bound = lower_bound_us(estimate, program.topology)
        if bound * ALLOWED >= time:
            bounded[rival] = bound
        else:
            simulated[rival] = measure(collective, ranks, size, rival).as_json()["time_us"]
    return Race(program.algorithm, time, own.time_ns / 1000, simulated, bounded)


def lower_bound_us(estimate: Estimate, topology: Topology) -> float:
    """It counts bytes and hops, and takes nothing from the cost model's timing.

    The packet, its descriptors and the first WQEs are read in turn before any message, and the
    record is written after all. Meanwhile the longest chain of messages crosses at each hop,
    and the busiest NICs carry their payload, whose last byte then crosses once.
    """
    crossing = min(topology.path_ns, topology.cross_rack_path_ns) + 2 * topology.nic_pipeline_ns
    network = max(estimate.hops * crossing, estimate.wire_ns + min(1, estimate.hops) * crossing)
    return (4 * topology.hbm_latency_ns + network) / 1000
