"""Streams and engines that run at the same time."""

import numpy as np

from msgengine.sw.wqe import Subgraph
from msgengine.tb.benches.system.rig import AllReduce, filled, start
from msgengine.tb.testkit import HostRun, host_case


@host_case()
def streams_in_opposite_orders(run: HostRun) -> None:
    """Each rank starts another stream's collective first, and both are exact."""
    with start(run, 2) as cluster:
        simulation = cluster.driver.simulation
        streams = [cluster.driver.stream() for _ in range(2)]
        collectives = [AllReduce(run, cluster, each, run.size(9001, icarus=33)) for each in streams]
        for stream, collective in zip(streams, collectives, strict=True):
            stream.enqueue(collective.work)
        for rank, stream in enumerate(streams):
            stream.start([rank])
        simulation.advance(500)
        for stream in streams:
            stream.start()
        for stream, collective in zip(streams, collectives, strict=True):
            stream.wait()
            collective.check()


@host_case(each={"smooth": 0.0, "stalled": 0.3})
def engines_share_a_semaphore(run: HostRun, stall: float) -> None:
    """Four subgraphs on two engines add to one counter, and take turns under one lock."""
    rounds, subgraphs = run.size(8, icarus=2), [Subgraph() for _ in range(4)]
    with start(run, 1, engines=2, stall=stall) as cluster:
        words = filled(cluster, 0, np.array([0, 1], np.uint64), "sram")
        guarded = filled(cluster, 0, np.array([0, 1], np.int32))
        counter, lock = words.addr, words.addr + 8
        for index, subgraph in enumerate(subgraphs):
            for _ in range(rounds):
                subgraph.set(counter, 1 << 8 * index, add=True)
            for _ in range(rounds):
                # The REDUCE is not atomic, so two at once would lose an increment.
                subgraph.wait(lock, ">=", 1, subtract=True)
                subgraph.reduce(guarded.addr, guarded.addr, guarded.addr + 4, 1, np.int32)
                subgraph.set(lock, 1, add=True, sync=True)
        stream = cluster.driver.stream()
        stream.submit(stream.load({0: subgraphs}))
        completion = stream.wait()
        assert words.read(np.uint64).tolist() == [rounds * 0x01010101, 1]
        assert guarded.read(np.int32).tolist() == [rounds * len(subgraphs), 1]
    run.report("cycles", completion.cycles or 0)
