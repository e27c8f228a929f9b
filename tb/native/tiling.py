"""A GEMM's shape, and how it is cut up for the PE grid. docs/isolation.md gives the reasons."""

from dataclasses import dataclass
from math import ceil

from msgengine.hw.abi.memory import HBM, SRAM
from msgengine.sw.checks import whole_number
from msgengine.sw.errors import UsageError
from msgengine.sw.names import choose_name
from msgengine.sw.topology import Topology
from msgengine.tb.native.exchange import GemmPlan

# Published.
ROWS, COLUMNS = 12, 6
LOCAL_BYTES = 512 << 10
BF16_TFLOP_PER_S = 560

# Assumed. Two FP32 tiles and two slices each of A and B take 480 of the 512 KB.
TF32_TFLOP_PER_S = BF16_TFLOP_PER_S // 2
TILE_SIDE = 192
SLICE_DEPTH_BYTES = 256
PORT_BYTES = 128
BURST_BYTES = 4096
IN_FLIGHT_BYTES = 64 << 10
KEPT_BYTES = len(SRAM) // 2
PREFETCH_STEPS = 8

_ELEMENTS = {"tf32": (4, TF32_TFLOP_PER_S), "bf16": (2, BF16_TFLOP_PER_S)}
_LONGEST_SIDE = 1 << 16
_PUBLISHED_GHZ = Topology.clock_ghz


@dataclass(frozen=True)
class Gemm:
    """C = A B, where A is `m` by `k` and B is `k` by `n`. All three are in HBM.

    `dtype` is "tf32" or "bf16". With `use_sram`, A and B are prefetched to SRAM, and stay there
    if they are needed again and fit. Without it, the PEs read HBM.
    """

    m: int
    n: int
    k: int
    dtype: str = "tf32"
    use_sram: bool = True

    def __post_init__(self) -> None:
        for side in "mnk":
            length = whole_number(f"a GEMM's {side}", getattr(self, side), 1, _LONGEST_SIDE)
            object.__setattr__(self, side, length)
        if not isinstance(self.use_sram, bool):
            raise UsageError(f"a GEMM's use_sram is True or False, not {self.use_sram!r}")
        object.__setattr__(self, "dtype", choose_name("GEMM type", self.dtype, _ELEMENTS))

    @property
    def flops(self) -> int:
        return 2 * self.m * self.n * self.k

    @property
    def intensity(self) -> float:
        """FLOPs for each byte of the three matrices."""
        element_bytes, _ = _ELEMENTS[self.dtype]
        return self.flops / (element_bytes * (self.m * self.k + self.k * self.n + self.m * self.n))


def plan_of(gemm: Gemm, times: int) -> GemmPlan:
    element_bytes, tflop_per_s = _ELEMENTS[gemm.dtype]
    row_passes, height = _cut(ceil(gemm.m / ROWS), TILE_SIDE)
    column_passes, width = _cut(ceil(gemm.n / COLUMNS), TILE_SIDE)
    steps, depth = _cut(gemm.k, SLICE_DEPTH_BYTES // element_bytes)
    pe_flops_per_cycle = 1000 * tflop_per_s / _PUBLISHED_GHZ / (ROWS * COLUMNS)
    a_bytes, b_bytes = height * depth * element_bytes, width * depth * element_bytes

    room = KEPT_BYTES if gemm.use_sram else 0
    a_panel = ceil(gemm.m / row_passes) * gemm.k * element_bytes
    all_of_b = gemm.k * gemm.n * element_bytes
    keeps_a = column_passes > 1 and a_panel <= room
    keeps_b = row_passes > 1 and keeps_a * a_panel + all_of_b <= room
    return GemmPlan(
        rows=ROWS,
        columns=COLUMNS,
        row_passes=row_passes,
        column_passes=column_passes,
        steps=steps,
        step_cycles=ceil(2 * height * width * depth / pe_flops_per_cycle),
        a_bytes=a_bytes,
        b_bytes=b_bytes,
        c_bytes=height * width * element_bytes,
        keeps_a=keeps_a,
        keeps_b=keeps_b,
        prefetch_steps=PREFETCH_STEPS if gemm.use_sram else 0,
        port_bytes=PORT_BYTES,
        burst_bytes=BURST_BYTES,
        bursts_in_flight=IN_FLIGHT_BYTES // BURST_BYTES,
        hbm=HBM.start,
        sram=SRAM.start,
        times=times,
    )


def _cut(length: int, most: int) -> tuple[int, int]:
    """Into the fewest equal pieces, padding the last: how many, and how long."""
    pieces = ceil(length / most)
    return pieces, ceil(length / pieces)
