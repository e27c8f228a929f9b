"""How many lanes and segments a lowered schedule should have: those that `cost` times best."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from msgengine.hw.abi.wqe import WQES, Opcode
from msgengine.hw.config import FULL
from msgengine.sw.compiler.cost import Model
from msgengine.sw.compiler.operations import BEAT_BYTES, Lowering
from msgengine.sw.errors import UsageError
from msgengine.sw.topology import Topology

_SEGMENTS = (1, 2, 3, 4, 6, 8)
_MAX_SLICE_BYTES = WQES[Opcode.SEND]["length"].max // BEAT_BYTES * BEAT_BYTES
_QPS_PER_NIC = FULL.qps_per_nic // FULL.streams
_LARGE_SLICE_BYTES = 64 << 10
_CLOSE_ENOUGH = 1.002


@dataclass(frozen=True)
class Estimate:
    """A way of slicing, and its cost."""

    lanes: int
    segments: int
    time_ns: float
    hops: int
    wire_ns: float
    """The busiest NIC direction's payload at the full rate: a bound that no slicing can beat."""


def estimate(
    lowering: Lowering, topology: Topology, group: Sequence[int], contexts: int
) -> Estimate:
    """The slicing with the fewest WQEs among those that are as good as the quickest."""
    model = Model(lowering, topology, group)
    lanes = _lane_choices(lowering, model, contexts)
    found = []
    for segments in _segment_choices(lowering, topology, lanes[-1]):
        fitting = [n for n in lanes if lowering.longest <= n * segments * _MAX_SLICE_BYTES]
        times = model.play(np.array(fitting)[:, None], segments)
        found += [(n * segments, time, n) for n, time in zip(fitting, times.tolist(), strict=True)]
    least = min(time for _, time, _ in found)
    slices, time, chosen = min(each for each in found if each[1] <= least * _CLOSE_ENOUGH)
    hops = sum(bool(hop.traffic) for hop in model.hops)
    return Estimate(chosen, slices // chosen, time, hops, model.wire_ns())


def _lane_choices(lowering: Lowering, model: Model, contexts: int) -> list[int]:
    """Each lane needs a context, a beat of data, and QPs within its stream's share."""
    topology = model.topology
    most = min(topology.engines * contexts, -(-lowering.longest // BEAT_BYTES))
    pairs = {(each.sources[0].rank, each.target.rank) for each in lowering.operations}
    both_ways = {pair for a, b in pairs if a != b for pair in ((a, b), (b, a))}
    for (_, nics), peers in Counter((a, model.nics_between(a, b)) for a, b in both_ways).items():
        most = min(most, len(nics) * (_QPS_PER_NIC // peers))
    most = max(1, most) if lowering.sliceable else 1
    even = {len(nics) * times for nics in model.networks for times in (1, 2, 3, 4)}
    # The model takes every reduction to run at full rate, so large ones get the engines' slack.
    large = lowering.longest >= topology.engines * _LARGE_SLICE_BYTES
    least = min(most, topology.engines) if large and lowering.schedule.roundings else 1
    return sorted(n for n in {1, 2, 4, 8, topology.engines, most, *even} if least <= n <= most)


def _segment_choices(lowering: Lowering, topology: Topology, most_lanes: int) -> list[int]:
    fewest = max(1, -(-lowering.longest // (most_lanes * _MAX_SLICE_BYTES)))
    if not lowering.sliceable:
        if fewest > 1:
            raise UsageError("in place, a block of all_to_all_v must be shorter than 4 GiB")
        return [1]
    most = lowering.longest // topology.packet_payload_bytes
    return [fewest, *(segments for segments in _SEGMENTS if fewest < segments <= most)]
