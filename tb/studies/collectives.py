"""The bandwidth of large collectives in a rack, and the latency of a small AllReduce.

Each is what `auto` picks, on 16 ranks started together, and each result is checked against numpy.
"""

from msgengine.sw.plot import Chart
from msgengine.tb.progress import track
from msgengine.tb.studies import Figure, Input, Kind, Study
from msgengine.tb.studies._collectives import SIM, measure, network_inputs

RANKS = 16
SMALL = 4 << 10
SIZES = {
    "all_reduce": 64 << 20,
    "all_gather": 128 << 20,
    "reduce_scatter": 128 << 20,
    "all_to_all": 128 << 20,
}
"""The least powers of two at which starting and ending take under 4% of the time."""
PUBLISHED_GB_PER_S = 940


def run() -> Study:
    figures = {}
    for name, in_place in (("all_reduce_4k_us", False), ("all_reduce_4k_in_place_us", True)):
        facts = measure("all_reduce", RANKS, SMALL, in_place=in_place).as_json()
        figures[name] = Figure(facts["time_us"], f"doorbell to record, by {facts['algorithm']}")
    rates = []
    for name in track(list(SIZES), "Collectives"):
        facts = measure(name, RANKS, SIZES[name]).as_json()
        rates.append(facts["busbw_gb_per_s"])
        meaning = f"busbw at {SIZES[name] >> 20} MiB, by {facts['algorithm']}"
        figures[f"{name}_gb_per_s"] = Figure(rates[-1], meaning)
    limits = {"the NICs' payload rate": facts["limit_gb_per_s"], "published": PUBLISHED_GB_PER_S}
    chart = Chart(
        f"Bus bandwidth on {RANKS} ranks", "", "busbw (GB/s)", list(SIZES), {"auto": rates}, limits
    )
    inputs = {"ranks": Input(RANKS, Kind.PUBLISHED), **network_inputs(RANKS)}
    return Study(SIM, inputs, figures, [chart])
