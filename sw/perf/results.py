"""What a sweep has found so far, as JSON and as charts."""

from dataclasses import asdict, dataclass, field
from math import nan
from statistics import fmean
from typing import Any

from msgengine.hw.abi.wqe import DataType
from msgengine.sw.elements import NUMPY_TYPES
from msgengine.sw.faults import strikes_as_json
from msgengine.sw.perf.measure import Row, Timing
from msgengine.sw.perf.sweep import Repeats, Sizes
from msgengine.sw.plot import Chart
from msgengine.sw.topology import Topology

JSON_VERSION = 1

_TYPE_NAMES = {
    DataType.FLOAT16: "half",
    DataType.FLOAT32: "float",
    DataType.FLOAT64: "double",
    DataType.FLOAT8_E4M3FN: "f8e4m3",
    DataType.FLOAT8_E5M2: "f8e5m2",
}
_TEST_NAMES = {"all_to_all": "alltoall", "all_to_all_v": "alltoallv", "send_recv": "sendrecv"}


def type_name(dtype: DataType) -> str:
    """As nccl-tests spells it."""
    return _TYPE_NAMES.get(dtype, NUMPY_TYPES[dtype].name)


@dataclass
class Results:
    collective: str
    sim: str
    doorbell: str
    topology: Topology
    group: tuple[int, ...]
    seed: int
    sizes: Sizes
    repeats: Repeats
    rows: list[Row] = field(default_factory=list)
    stopped_by: str | None = None
    """Why some rows are missing."""
    sequencer: str = "hardware"
    faults: list[tuple[str, int]] = field(default_factory=list)
    """Each that was injected, and how often it has struck."""

    @property
    def test_name(self) -> str:
        """That of nccl-tests' program."""
        return f"{_TEST_NAMES.get(self.collective, self.collective)}_perf"

    @property
    def wrong(self) -> int:
        return sum(timing.wrong or 0 for row in self.rows for timing in row.timings)

    @property
    def first_wrong(self) -> str | None:
        places = (
            f"at {row.size} bytes of {type_name(row.dtype)}, {timing.first_wrong}"
            for row in self.rows
            for timing in row.timings
            if timing.wrong
        )
        return next(places, None)

    @property
    def average_busbw(self) -> float:
        return fmean(timing.busbw for row in self.rows for timing in row.timings)

    def as_json(self) -> dict[str, Any]:
        """The keys from `config` on are named as in the file that nccl-tests' -J writes."""
        sizes, repeats = self.sizes, self.repeats
        step = {"step_factor": sizes.factor} if sizes.factor > 1 else {"step_bytes": sizes.step}
        average = None if self.stopped_by else self.average_busbw
        return {
            "version": JSON_VERSION,
            "faults": strikes_as_json(self.faults),
            "collective": self.collective,
            "sim": self.sim,
            "doorbell": self.doorbell,
            "sequencer": self.sequencer,
            "ranks": len(self.group),
            "group": list(self.group),
            "seed": self.seed,
            "limit_gb_per_s": self.topology.payload_gb_per_s,
            "topology": asdict(self.topology),
            "config": {
                "nthreads": 1,
                "ngpus": len(self.group),
                "minimum_bytes": sizes.least,
                "maximum_bytes": sizes.most,
                **step,
                "warmup_iters": repeats.warmup,
                "iterations": repeats.timed,
                "validation": repeats.checked,
            },
            "results": [_row_json(row) for row in self.rows],
            "out_of_bounds": {"count": self.wrong, "okay": not self.wrong},
            "average_bus_bandwidth": {"bandwidth": average, "okay": "unchecked"},
            "errors": [self.stopped_by] if self.stopped_by else [],
        }

    def charts(self) -> list[Chart]:
        """Bus bandwidth against the limit, and time. Of several sweeps, only out of place."""
        sweeps: dict[str, dict[int, Row]] = {}
        for row in self.rows:
            root = None if row.root is None else f"root {row.root}"
            name = " ".join(filter(None, (type_name(row.dtype), row.op, root)))
            sweeps.setdefault(name, {})[row.size] = row
        lines = {name: _half(rows, 0) for name, rows in sweeps.items()}
        if len(sweeps) == 1:
            ((name, rows),) = sweeps.items()
            lines = {f"{name}, out of place": _half(rows, 0), f"{name}, in place": _half(rows, 1)}
        sizes = sorted({row.size for row in self.rows})
        title = f"{self.collective} on {len(self.group)} ranks, simulated on {self.sim}"

        def chart(y_label: str, figure: str, **more: Any) -> Chart:
            series = {
                name: [getattr(line[size], figure) if size in line else nan for size in sizes]
                for name, line in lines.items()
            }
            return Chart(title, "Size", y_label, sizes, series, x_is_bytes=any(sizes), **more)

        limit = self.topology.payload_gb_per_s
        return [
            chart("busbw (GB/s)", "busbw", limits={f"the NICs' {limit:.0f} GB/s": limit}),
            chart("Time (us)", "time_us", log_y=True),
        ]


def _half(rows: dict[int, Row], half: int) -> dict[int, Timing]:
    return {size: row.timings[half] for size, row in rows.items()}


def _row_json(row: Row) -> dict[str, Any]:
    return {
        "size": row.size,
        "count": row.count,
        "type": type_name(row.dtype),
        "redop": row.op or "none",
        "root": -1 if row.root is None else row.root,
        "out_of_place": _timing_json(row.out_of_place),
        "in_place": _timing_json(row.in_place),
    }


def _timing_json(timing: Timing) -> dict[str, Any]:
    return {
        "time": timing.time_us,
        "alg_bw": timing.algbw,
        "bus_bw": timing.busbw,
        "nwrong": timing.wrong,
        "cycles": timing.cycles,
        "algorithm": timing.algorithm,
    }
