"""Tensor-parallel layers: each PE computes, releases an AllReduce, and waits for the sum.

The host queues every layer's AllReduce ahead, and then does nothing until all have run.

Usage: python examples/triggered.py [native|verilator|icarus|reference]
"""

import sys

import numpy as np

import msgengine

sim = sys.argv[1] if len(sys.argv) > 1 else "native"
RANKS, LAYERS, HIDDEN = 4, 3, 1024
partials = np.random.default_rng(0).integers(-99, 99, (LAYERS, RANKS, HIDDEN)).astype(np.float32)

with msgengine.Cluster(ranks=RANKS, sim=sim) as cluster:
    driver, stream = cluster.driver, cluster.driver.stream()
    buffers = [driver.allocate(rank, 4 * HIDDEN) for rank in range(RANKS)]
    trigger = stream.trigger()
    all_reduce = cluster.compile("all_reduce", HIDDEN, np.float32, in_place=True)
    stream.enqueue(*[stream.bind(all_reduce, buffers, trigger=trigger)] * LAYERS)

    programs = [driver.pe_program(rank) for rank in range(RANKS)]
    for rank, program in enumerate(programs):
        for layer in range(LAYERS):
            program.compute(500 * (rank + 1))  # The ranks need not be in step.
            program.store(buffers[rank], partials[layer, rank])
            program.release(trigger)
            program.wait_done(trigger)
            program.load(buffers[rank], np.float32)

    launch = driver.launch(*programs)
    stream.start()
    results = launch.wait()
    stream.wait()
    accesses = driver.simulation.traffic().host_accesses_during_run

for result in results:
    np.testing.assert_array_equal(list(result.loaded.values()), partials.sum(axis=1))
print(f"{LAYERS} layers were summed on {sim}, with {accesses} host accesses.")
