"""How fast the near-memory compute units reduce: one alone, and a whole chip's.

One engine's rate is a slope: the extra bytes of a run twice as long, over its extra cycles. That
leaves out the launch, the first reads and the last write response. A chip's rate is that of a whole
run. Its engines start unevenly and then catch up, so a slope could exceed what memory sustains.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from msgengine.hw.abi.wqe import ELEMENT_BYTES, DataType
from msgengine.hw.config import FULL
from msgengine.sw.cluster import Cluster
from msgengine.sw.elements import NUMPY_TYPES
from msgengine.sw.errors import RunError
from msgengine.sw.plot import Chart
from msgengine.sw.topology import Topology
from msgengine.sw.wqe import Subgraph
from msgengine.tb.progress import track
from msgengine.tb.studies import Figure, Input, Kind, Study
from msgengine.tb.studies._inputs import topology_inputs

SIM = "native"
CHIP = Topology(ranks=1)
TYPES = [dtype for dtype in DataType if ELEMENT_BYTES[dtype] >= 2]

_LATENCIES_NS = (100, 300, 500, 700, 900)
_PASSES = (1, 4, 16, 64)
_RATE = "Result bytes a cycle"


@dataclass(frozen=True)
class Load:
    """Two-source sums that depend on nothing. Each subgraph has `size` bytes of results."""

    size: int
    dtype: DataType = DataType.BFLOAT16
    subgraphs: int = 1
    """On each engine."""
    wqe_bytes: int | None = None
    """None for one WQE a subgraph."""
    skews: tuple[int, int, int] = (0, 0, 0)
    """Elements by which the result and the two sources miss the start of a beat."""
    memory: str = "hbm"
    passes: int = 1
    """Over the same buffers. The memory model has no cache."""


LONG = Load(1 << 20, skews=(3, 1, 7))
SMALL = Load(128 << 10, subgraphs=4, wqe_bytes=1 << 10)
WHOLE_CHIP = Load(128 << 10)


def run() -> Study:
    by_type = {
        NUMPY_TYPES[dtype].name: bytes_per_cycle(replace(LONG, dtype=dtype))
        for dtype in track(TYPES, "Element types")
    }
    by_latency = [
        [bytes_per_cycle(load, latency) for load in (LONG, SMALL)]
        for latency in track(_LATENCIES_NS, "HBM latencies")
    ]
    by_length = [
        [chip_tb_per_s(memory, passes) for memory in ("sram", "hbm")]
        for passes in track(_PASSES, "Whole chips")
    ]
    long, small = zip(*by_latency, strict=True)
    sram, hbm = zip(*by_length, strict=True)
    figures = {
        "bytes_per_cycle": Figure(
            min(by_type.values()), "long unaligned sums in HBM, of the slowest type"
        ),
        "small_bytes_per_cycle": Figure(
            small[_LATENCIES_NS.index(round(CHIP.hbm_latency_ns))],
            "1 KiB sums from four subgraphs, in HBM",
        ),
        "chip_sram_tb_per_s": Figure(sram[-1], "all engines' results, in the model's SRAM"),
        "chip_hbm_tb_per_s": Figure(hbm[-1], "the same in its HBM"),
    }
    charts = [_type_chart(by_type), _latency_chart(long, small), _chip_chart(sram, hbm)]
    return Study(SIM, _inputs(), figures, charts)


def bytes_per_cycle(load: Load, hbm_latency_ns: float = CHIP.hbm_latency_ns) -> float:
    """One engine's result bytes a cycle."""
    topology = replace(CHIP, engines=1, hbm_latency_ns=hbm_latency_ns)
    short, long = (_cycles(topology, replace(load, size=n * load.size)) for n in (1, 2))
    return load.subgraphs * load.size / (long - short)


def chip_tb_per_s(memory: str, passes: int = _PASSES[-1]) -> float:
    """All engines' results, from the host's doorbell write to its word of the completion."""
    load = replace(WHOLE_CHIP, memory=memory, passes=passes)
    return CHIP.engines * passes * load.size / _cycles(CHIP, load) * CHIP.clock_ghz / 1000


def _cycles(topology: Topology, load: Load) -> int:
    subgraphs = topology.engines * load.subgraphs
    element, total = NUMPY_TYPES[load.dtype], subgraphs * load.size
    offsets = [skew * element.itemsize for skew in load.skews]
    # Small whole numbers, so that every type holds them and their sums exactly.
    operands = np.random.default_rng(total).integers(0, 64, (2, total // element.itemsize), "u1")
    with Cluster(sim=SIM, topology=topology) as cluster:
        driver = cluster.driver
        stream = driver.stream(contexts=load.subgraphs)
        buffers = [driver.allocate(0, total + offset, memory=load.memory) for offset in offsets]
        for buffer, offset, values in zip(buffers[1:], offsets[1:], operands, strict=True):
            buffer.write(values.astype(element), offset)
        addrs = [buffer.addr + offset for buffer, offset in zip(buffers, offsets, strict=True)]
        code = [_subgraph(load, addrs, n * load.size) for n in range(subgraphs)]
        stream.submit(stream.load({0: code}))
        cycles = stream.wait().cycles
        found = buffers[0].read(element, offset=offsets[0])
    if not np.array_equal(found, (operands[0] + operands[1]).astype(element)):
        raise RunError(f"the sums of {element.name} are wrong, so their rate means nothing")
    assert cycles is not None
    return cycles


def _subgraph(load: Load, addrs: list[int], start: int) -> Subgraph:
    code, step = Subgraph(), load.wqe_bytes or load.size
    for at in [*range(start, start + load.size, step)] * load.passes:
        dst, a, b = (addr + at for addr in addrs)
        code.reduce(dst, a, b, step // ELEMENT_BYTES[load.dtype], load.dtype)
    return code


def _inputs() -> dict[str, Input]:
    memory = ("hbm_latency_ns", "sram_latency_ns", "hbm_tb_per_s", "sram_tb_per_s")
    return {
        **topology_inputs(CHIP, "engines", "clock_ghz", *memory),
        "nmc_bytes": Input(FULL.nmc_bytes, Kind.PUBLISHED),
        "long_wqe_bytes": Input(LONG.size, Kind.ASSUMED),
        "small_wqe_bytes": Input(SMALL.wqe_bytes or 0, Kind.ASSUMED),
        "chip_bytes_per_engine": Input(_PASSES[-1] * WHOLE_CHIP.size, Kind.ASSUMED),
    }


def _type_chart(rates: dict[str, float]) -> Chart:
    return Chart("One engine", "Element type", _RATE, [*rates], {"long": [*rates.values()]})


def _latency_chart(long: Sequence[float], small: Sequence[float]) -> Chart:
    series, limits = {"one long WQE": long, "1 KiB WQEs": small}, {"port width": FULL.nmc_bytes}
    return Chart("One engine", "HBM latency (ns)", _RATE, _LATENCIES_NS, series, limits)


def _chip_chart(sram: Sequence[float], hbm: Sequence[float]) -> Chart:
    return Chart(
        "One chip, over a whole run",
        "Results of each engine",
        "Results (TB/s)",
        [passes * WHOLE_CHIP.size for passes in _PASSES],
        {"SRAM": sram, "HBM": hbm},
        {"SRAM's rate / 3": CHIP.sram_tb_per_s / 3, "HBM's rate / 3": CHIP.hbm_tb_per_s / 3},
        x_is_bytes=True,
    )
