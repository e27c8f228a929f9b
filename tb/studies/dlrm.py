"""The published traffic of a recommendation model's training step, on 40 ranks in 3 racks.

Meta gives an AllReduce of 1.6 GB, an AllGather of 2.1 GB, and 35 AllToAllv of 1 KB to 1 GB. Every
size here is that times `scale`. How the 35 are spread is assumed: evenly on a logarithmic scale, as
bytes that each rank sends, in shares that vary at random. Each result is checked against numpy.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from msgengine.hw.abi.wqe import ELEMENT_BYTES
from msgengine.sw.cluster import Cluster
from msgengine.sw.elements import element_type
from msgengine.sw.errors import UsageError
from msgengine.sw.plot import Chart
from msgengine.sw.random_data import random_inputs
from msgengine.sw.request import Plan
from msgengine.sw.run import run_on
from msgengine.sw.simulators import find_simulator
from msgengine.sw.topology import Topology
from msgengine.tb.progress import track
from msgengine.tb.studies import Figure, Input, Kind, Study
from msgengine.tb.studies._collectives import DTYPE, SIM, checked, network_inputs

RANKS = 40
ALL_REDUCE_BYTES, ALL_GATHER_BYTES = 1.6e9, 2.1e9
EXCHANGE_BYTES = np.geomspace(1e3, 1e9, 35)
SKEW = 0.5
"""A pair's share of an AllToAllv is within this much of an even share."""

_ELEMENT = element_type(DTYPE)


def run(scale: float = 0.002) -> Study:
    if not 0 < scale <= 1:
        raise UsageError(f"--scale must be above 0 and at most 1, not {scale:g}")
    topology = Topology(RANKS)
    find_simulator(SIM).check_job_size(topology, int(ALL_GATHER_BYTES * scale))
    rows = []
    with Cluster(sim=SIM, topology=topology) as cluster:
        for collective, count in track(list(_traffic(scale)), "Collectives"):
            rows.append(
                (_time_us(cluster, collective, count), limit_us(topology, collective, count))
            )
    times, limits = zip(*rows, strict=True)

    figures = {
        "ranks": Figure(RANKS, f"in {len(topology.racks)} racks"),
        "scale": Figure(scale, "of the published sizes"),
        "time_us": Figure(sum(times), f"all {len(times)} collectives, one after another"),
        "limit_us": Figure(sum(limits), "the least that the NICs' rates allow any algorithm"),
    }
    for name, span in (
        ("all_reduce", slice(1)),
        ("all_gather", slice(1, 2)),
        ("all_to_all_v", slice(2, None)),
        ("largest_all_to_all_v", slice(-1, None)),
    ):
        figures[f"{name}_us"] = Figure(sum(times[span]), "its part of time_us")
        figures[f"{name}_limit_us"] = Figure(sum(limits[span]), "its part of limit_us")
    inputs = {
        "all_reduce_bytes": Input(ALL_REDUCE_BYTES, Kind.PUBLISHED),
        "all_gather_bytes": Input(ALL_GATHER_BYTES, Kind.PUBLISHED),
        "all_to_all_v_sizes": Input("35, 1 KB to 1 GB", Kind.PUBLISHED),
        "all_to_all_v_spread": Input("logarithmic", Kind.ASSUMED),
        "all_to_all_v_skew": Input(SKEW, Kind.ASSUMED),
        **network_inputs(RANKS, ("rack_size", "cross_rack_path_ns")),
    }
    series = {"simulated": times[2:], "limit": limits[2:]}
    sizes = (EXCHANGE_BYTES * scale).tolist()
    chart = Chart(
        "AllToAllv on 40 ranks", "bytes a rank", "time (us)", sizes, series, {}, True, True
    )
    return Study(SIM, inputs, figures, [chart])


def limit_us(topology: Topology, collective: str, count: Any) -> float:
    """What must pass a rank's NICs, or a rack's scale-out NICs, at their payload rate."""
    n, racks, nics = topology.ranks, topology.racks, topology.nics
    scale_out = [len(rack) * topology.scale_out_nics for rack in racks]
    if collective == "all_reduce":
        a_rank, crossing = 2 * (n - 1) / n * count, [count * (len(rack) < n) for rack in racks]
    elif collective == "all_gather":
        a_rank, crossing = (n - 1) * count, [(n - len(rack)) * count for rack in racks]
    else:
        counts = np.array(count)
        a_rank = max(_leaving(counts, range(rank, rank + 1)) for rank in range(n))
        crossing = [_leaving(counts, rack) for rack in racks]
    a_nic = max(a_rank / nics, *(a / b for a, b in zip(crossing, scale_out, strict=True)))
    return float(a_nic * ELEMENT_BYTES[_ELEMENT] / topology.nic_payload_gb_per_s / 1000)


def _leaving(counts: Any, ranks: range) -> int:
    """Elements from these ranks to others, or from others to these, whichever is more."""
    inside = np.isin(range(len(counts)), ranks)
    return int(max(counts[inside][:, ~inside].sum(), counts[~inside][:, inside].sum()))


def _traffic(scale: float) -> Iterator[tuple[str, Any]]:
    """Each collective and its count. No block is less than one element."""
    per_byte, random = scale / ELEMENT_BYTES[_ELEMENT], np.random.default_rng(0)
    yield "all_reduce", max(1, round(ALL_REDUCE_BYTES * per_byte))
    yield "all_gather", max(1, round(ALL_GATHER_BYTES * per_byte / RANKS))
    for size in EXCHANGE_BYTES:
        shares = random.uniform(1 - SKEW, 1 + SKEW, (RANKS, RANKS)) / RANKS
        yield "all_to_all_v", np.maximum(1, np.rint(shares * size * per_byte)).astype(int).tolist()


def _time_us(cluster: Cluster, collective: str, count: Any) -> float:
    program = cluster.compile(collective, count, _ELEMENT)
    inputs = random_inputs(program, seed=0)
    report = checked(run_on(cluster, Plan(program, inputs, (inputs[0].size,), 0)))
    return report.result.time_us or 0
