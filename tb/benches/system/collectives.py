"""Compiled collectives, from the host's one write to the last record."""

from typing import Any

from msgengine.hw.abi.wqe import DataType
from msgengine.sw.elements import NUMPY_TYPES
from msgengine.tb.benches.system.rig import (
    AllReduce,
    assert_all_equal,
    random_arrays,
    ring_sum,
    start,
)
from msgengine.tb.testkit import HostRun, host_case

RANKS = 4
_MAIN_TYPES = (DataType.FLOAT32, DataType.BFLOAT16, DataType.FLOAT16, DataType.INT32)


@host_case(each=[NUMPY_TYPES[code] for code in _MAIN_TYPES])
def all_reduce(run: HostRun, dtype: Any) -> None:
    """Four ranks match numpy in the ring's order, with a count that four does not divide."""
    arrays = random_arrays(run, RANKS, run.size(20_003, icarus=71), dtype)
    with start(run, RANKS) as cluster:
        result = cluster.all_reduce(arrays, algorithm="ring")
        counters = [cluster.driver.counters(rank) for rank in range(RANKS)]
    assert_all_equal(result.outputs, ring_sum(arrays))
    assert result.host_accesses_during_run == 0
    size = arrays[0].nbytes
    assert sum(each["engine.nmc_bytes"] for each in counters) == (RANKS - 1) * size
    assert sum(each["doorbell.sent_bytes"] for each in counters) == 2 * (RANKS - 1) * size
    run.report("cycles", result.cycles or 0)


@host_case()
def all_reduce_of_other_types(run: HostRun) -> None:
    """Every other element type, one after another on one cluster."""
    with start(run, run.size(3, icarus=2)) as cluster:
        for dtype in (each for code, each in NUMPY_TYPES.items() if code not in _MAIN_TYPES):
            arrays = random_arrays(run, cluster.ranks, run.size(1001, icarus=11), dtype)
            result = cluster.all_reduce(arrays, algorithm="ring")
            assert_all_equal(result.outputs, ring_sum(arrays))


@host_case()
def all_reduce_with_stalls(run: HostRun) -> None:
    """The same, in place, while every channel of every top stalls at random."""
    arrays = random_arrays(run, RANKS, run.size(10_001, icarus=37))
    with start(run, RANKS, stall=0.4) as cluster:
        result = cluster.all_reduce(arrays, algorithm="ring", in_place=True)
    assert_all_equal(result.outputs, ring_sum(arrays))
    run.report("cycles", result.cycles or 0)


@host_case()
def all_reduce_by_firmware(run: HostRun) -> None:
    """The same, with the cores checking the flow-control fields."""
    ranks = run.size(RANKS, icarus=2)
    arrays = random_arrays(run, ranks, run.size(10_001, icarus=37))
    with start(run, ranks) as cluster:
        cluster.driver.use_firmware_sequencer()
        result = cluster.all_reduce(arrays, algorithm="ring")
        assert cluster.driver.counters(0)["engine.stall_cycles.firmware"]
    assert_all_equal(result.outputs, ring_sum(arrays))
    assert result.host_accesses_during_run == 0
    run.report("cycles", result.cycles or 0)


@host_case()
def all_reduce_of_few_elements(run: HostRun) -> None:
    """Counts of 0, 1, P-1 and P+1 on three ranks, one after another."""
    with start(run, 3) as cluster:
        for count in (0, 1, 2, 4):
            arrays = random_arrays(run, 3, count)
            result = cluster.all_reduce(arrays, algorithm="ring")
            assert_all_equal(result.outputs, ring_sum(arrays))


@host_case()
def three_queued_need_no_host(run: HostRun) -> None:
    """Three collectives on one stream run back to back with no host access."""
    with start(run, run.size(RANKS, icarus=2)) as cluster:
        stream = cluster.driver.stream()
        counts = run.size((1001, 9001, 5), icarus=(9, 41, 5))
        collectives = [AllReduce(run, cluster, stream, count) for count in counts]
        stream.submit(*(each.work for each in collectives))
        completion = stream.wait()
        for collective in collectives:
            collective.check()
        assert cluster.driver.simulation.traffic().host_accesses_during_run == 0
        assert len(completion.records) == 3 * cluster.ranks
    run.report("cycles", completion.cycles or 0)


@host_case()
def host_access_is_counted(run: HostRun) -> None:
    """Reading memory in the middle of a collective shows in host_accesses_during_run."""
    with start(run, 2) as cluster:
        simulation, stream = cluster.driver.simulation, cluster.driver.stream()
        collective = AllReduce(run, cluster, stream, 64)
        stream.submit(collective.work)
        simulation.advance(50)
        for buffer in collective.outputs:
            buffer.read()
        stream.wait()
        collective.check()
        assert simulation.traffic().host_accesses_during_run == 2
