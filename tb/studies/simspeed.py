"""How fast `native` simulates: against cocotb, against a bare loop, and on two cores.

Each time is the least real time of a few runs, without builds and set-up. Unlike those of the other
studies, these figures depend on the machine and on what else it is doing.
"""

import sys
import time
from dataclasses import dataclass

import numpy as np

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.wqe import DataType
from msgengine.sw.cluster import Cluster
from msgengine.sw.device import Simulation
from msgengine.sw.elements import NUMPY_TYPES, Array
from msgengine.sw.errors import RunError
from msgengine.sw.plot import Chart
from msgengine.sw.topology import Topology
from msgengine.sw.wqe import Subgraph
from msgengine.tb.build import settings
from msgengine.tb.native.bare_loop import run_bare
from msgengine.tb.native.simulation import NativeSimulation
from msgengine.tb.progress import track
from msgengine.tb.simulators.cocotb_client import VerilatorSimulation
from msgengine.tb.studies import Figure, Input, Kind, Study

SHARED = Topology(ranks=4, engines=1, nics=2, bandwidth_limits=False)
"""What both simulators run: the default timing, on the tops of cocotb's smallest build."""
RACK = Topology(ranks=16)

_DTYPE = DataType.BFLOAT16
_ELEMENT = NUMPY_TYPES[_DTYPE]


@dataclass(frozen=True)
class Load:
    """The bytes of each job, and how often it is run."""

    shared_bytes: int = 2 << 20
    engine_bytes: int = 16 << 20
    rack_bytes: int = 4 << 20
    runs: int = 3


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    cycles: int

    @property
    def rate(self) -> float:
        return self.cycles / self.seconds


def run() -> Study:
    return measure(Load(), RACK)


def measure(load: Load, rack: Topology) -> Study:
    if settings.cores() < 2:
        print("warning: this process has one core, so two threads gain nothing", file=sys.stderr)
    size = load.shared_bytes
    jobs = {
        "cocotb": lambda: _all_reduce(VerilatorSimulation(SHARED), size, load.runs),
        "native": lambda: _all_reduce(NativeSimulation(SHARED), size, load.runs),
        "native x10": lambda: _all_reduce(NativeSimulation(SHARED), 10 * size, load.runs),
        "bare loop": lambda: _bare_engine(load),
        "one engine": lambda: _native_engine(load),
        "1 thread": lambda: _rack(rack, 1, load),
        "2 threads": lambda: _rack(rack, 2, load),
    }
    timings = {name: jobs[name]() for name in track(list(jobs), "Jobs")}
    for ours, theirs in (("native", "cocotb"), ("2 threads", "1 thread")):
        if timings[ours].cycles != timings[theirs].cycles:
            raise RunError(f"the runs `{ours}` and `{theirs}` took different numbers of cycles")
    rates = {name: each.rate for name, each in timings.items()}
    chart = Chart("Speed", "", "Cycles a second", list(rates), {"measured": [*rates.values()]}, {})
    return Study(NativeSimulation.name, _inputs(load, rack), _figures(timings), [chart])


def _figures(timings: dict[str, Timing]) -> dict[str, Figure]:
    def ratio(ours: str, theirs: str) -> float:
        return timings[ours].rate / timings[theirs].rate

    return {
        "native_over_cocotb": Figure(
            ratio("native", "cocotb"), "one ring AllReduce on 4 ranks, cycle for cycle"
        ),
        "native_over_bare_verilator": Figure(
            ratio("one engine", "bare loop"), "one long sum on the same compiled engine"
        ),
        "two_core_speedup": Figure(ratio("2 threads", "1 thread"), "a rack's ring AllReduce"),
        "ten_times_bytes_time_ratio": Figure(
            timings["native x10"].seconds / timings["native"].seconds, "the 4-rank job on native"
        ),
    }


def _random(size: int, seed: int) -> Array:
    """Real data, since the adders' branches depend on it."""
    count = size // _ELEMENT.itemsize
    return np.random.default_rng(seed).standard_normal(count, np.float32).astype(_ELEMENT)


def _all_reduce(simulation: Simulation, size: int, runs: int) -> Timing:
    with Cluster(sim=simulation) as cluster:
        arrays = [_random(size, rank) for rank in range(cluster.ranks)]
        results = (cluster.all_reduce(arrays, algorithm="ring") for _ in range(runs))
        return min(Timing(result.wall_s, result.cycles or 0) for result in results)


def _rack(rack: Topology, threads: int, load: Load) -> Timing:
    return _all_reduce(NativeSimulation(rack, threads=threads), load.rack_bytes, load.runs)


def _sum(addr: int, size: int) -> Subgraph:
    """Of the two arrays at `addr`, into the bytes after them."""
    code = Subgraph()
    code.reduce(addr + 2 * size, addr, addr + size, size // _ELEMENT.itemsize, _DTYPE)
    return code


def _check_sum(memory: Array, size: int) -> None:
    a, b, found = memory[: 3 * size].view(_ELEMENT).reshape(3, -1)
    if not np.array_equal(found, a + b):
        raise RunError("the sum is wrong, so its speed means nothing")


def _bare_engine(load: Load) -> Timing:
    size, timings = load.engine_bytes, []
    memory = np.zeros(3 * size + LINE_BYTES, np.uint8)
    memory[: 2 * size] = _random(2 * size, 0).view(np.uint8)
    memory[3 * size :] = list(bytes(_sum(0, size)))
    for _ in range(load.runs):
        started = time.perf_counter()
        cycles = run_bare(memory, 3 * size, 1)
        timings.append(Timing(time.perf_counter() - started, cycles))
    _check_sum(memory, size)
    return min(timings)


def _native_engine(load: Load) -> Timing:
    size, timings = load.engine_bytes, []
    with Cluster(sim=NativeSimulation(Topology(1, engines=1, nics=1), threads=1)) as cluster:
        buffer, stream = cluster.driver.allocate(0, 3 * size), cluster.driver.stream()
        buffer.write(_random(2 * size, 0))
        work = stream.load({0: _sum(buffer.addr, size)})
        for _ in range(load.runs):
            stream.submit(work)
            started = time.perf_counter()
            cycles = stream.wait().cycles or 0
            timings.append(Timing(time.perf_counter() - started, cycles))
        _check_sum(buffer.read(), size)
    return min(timings)


def _inputs(load: Load, rack: Topology) -> dict[str, Input]:
    return {
        "cores": Input(settings.cores(), Kind.MEASURED),
        "dtype": Input(_ELEMENT.name, Kind.ASSUMED),
        "rack_ranks": Input(rack.ranks, Kind.ASSUMED),
        **{name: Input(value, Kind.ASSUMED) for name, value in vars(load).items()},
    }
