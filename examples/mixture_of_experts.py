"""A mixture of experts sends tokens to their experts and back, with counts that no host sees.

Each rank's router knows only how many tokens it sends to each expert. The first AllToAllv tells the
rank how many it got, and those are the send counts of the second, which returns them.

Usage: python examples/mixture_of_experts.py [native|verilator|icarus|reference]
"""

import sys

import numpy as np

import msgengine

sim = sys.argv[1] if len(sys.argv) > 1 else "native"
RANKS, STEPS, TOKENS, HIDDEN = 4, 3, 16, 64
random = np.random.default_rng(0)
tokens = random.standard_normal((STEPS, RANKS, TOKENS, HIDDEN)).astype(np.float16)
counts = random.multinomial(TOKENS, [0.6, 0.3, 0.1, 0], (STEPS, RANKS))  # sorted by expert

with msgengine.Cluster(ranks=RANKS, sim=sim) as cluster:
    driver, stream = cluster.driver, cluster.driver.stream()
    dispatch = cluster.compile_device_all_to_all_v(TOKENS, RANKS * TOKENS, np.float16, width=HIDDEN)
    combine = cluster.compile_device_all_to_all_v(RANKS * TOKENS, TOKENS, np.float16, width=HIDDEN)

    def allocate(program, name):
        return [driver.allocate(rank, program.size(rank, name)) for rank in range(RANKS)]

    routed, at_expert = allocate(dispatch, "input"), allocate(dispatch, "output")
    returned = allocate(combine, "output")
    sent, received, sent_back = (allocate(dispatch, "send_counts") for _ in range(3))
    trigger = stream.trigger()
    there = stream.bind_device_all_to_all_v(
        dispatch, routed, at_expert, sent, received, trigger=trigger
    )
    back = stream.bind_device_all_to_all_v(
        combine, at_expert, returned, received, sent_back, trigger=trigger
    )
    stream.enqueue(*[there, back] * STEPS)

    programs = [driver.pe_program(rank) for rank in range(RANKS)]
    for rank, program in enumerate(programs):
        for step in range(STEPS):
            program.store(routed[rank], tokens[step, rank])
            program.store(sent[rank], counts[step, rank].astype(np.int64))
            program.release(trigger)
            program.wait_done(trigger)
            program.load(received[rank], np.int64)
            program.compute(1000)  # The expert's work, which this model leaves out.
            program.release(trigger)
            program.wait_done(trigger)
            program.load(returned[rank], np.float16)

    launch = driver.launch(*programs)
    stream.start()
    results = launch.wait()
    stream.wait()
    accesses = driver.simulation.traffic().host_accesses_during_run

for rank, result in enumerate(results):
    loaded = list(result.loaded.values())
    np.testing.assert_array_equal(loaded[0::2], counts[:, :, rank])
    np.testing.assert_array_equal(loaded[1::2], tokens[:, rank].reshape(STEPS, -1))
print(f"Every token of {STEPS} steps came back on {sim}, with {accesses} host accesses.")
