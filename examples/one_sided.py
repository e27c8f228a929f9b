"""A ping-pong of puts with signals between two PEs, with no engine and no host in it.

Usage: python examples/one_sided.py [native|verilator|icarus|reference]
"""

import sys

import numpy as np

import msgengine

sim = sys.argv[1] if len(sys.argv) > 1 else "native"
ROUNDS, SIZE = 3, 4096

with msgengine.Cluster(ranks=2, sim=sim) as cluster:
    driver = cluster.driver
    window, source = driver.window(SIZE), driver.allocate(0, SIZE)
    ping, pong = driver.pe_program(rank=0), driver.pe_program(rank=1)
    echoes = []
    for turn in range(1, ROUNDS + 1):
        ping.store(source, np.full(SIZE, turn, np.uint8))
        put = ping.put(window, 1, source, signal=0, value=turn)
        back = ping.wait_signal(window, 0, turn)
        echoes.append(ping.load(window.buffers[0]))

        pong.wait_signal(window, 0, turn)
        pong.put(window, 0, window.buffers[1], signal=0, value=turn)

    result, _ = driver.launch(ping, pong).wait()
    wqes = driver.counters(0)["engine.wqes"]

for turn, echo in enumerate(echoes, 1):
    assert (result.loaded[echo] == turn).all()
print(f"{ROUNDS} echoes came back on {sim}, and the engines issued {wqes} WQEs.")
if sim != "reference":
    print(f"The last round trip took {result.ended[back] - result.began[put]} cycles.")
