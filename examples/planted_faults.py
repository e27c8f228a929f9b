"""Writes four jobs: a ring AllReduce that ends with a handshake, and the same with one fault each.

Usage: python examples/planted_faults.py FOLDER, then msgengine exec FOLDER/missing_recv
"""

import json
import sys
from pathlib import Path

import numpy as np

import msgengine

FAULTS = ("none", "missing_recv", "endless_wait", "dropped_dependency")
RANKS = 4
CHUNK = 256  # elements
BYTES = 4 * CHUNK
DATA, SCRATCH, ONE, FLAG = 0x1000, 0x2000, 0x3000, 0x3008
KEY, TO_NEXT, FROM_PREVIOUS = 1, 0, 1


def subgraph(rank, fault):
    """Each fault is on rank 2."""
    fault = fault if rank == 2 else "none"

    def chunk(behind):
        return DATA + (rank - behind) % RANKS * BYTES

    graph, previous = msgengine.Subgraph(), None
    for hop in range(RANKS - 1):
        recv = graph.recv(FROM_PREVIOUS, SCRATCH, BYTES, KEY, wqe_sync=previous)
        graph.send(TO_NEXT, chunk(hop), BYTES, KEY, wqe_sync=previous)
        arrival = None if fault == "dropped_dependency" and hop == 0 else recv
        own = chunk(hop + 1)
        previous = graph.reduce(own, SCRATCH, own, CHUNK, "float32", wqe_sync=arrival)
    for hop in range(RANKS - 1):
        if not (fault == "missing_recv" and hop == RANKS - 2):
            recv = graph.recv(FROM_PREVIOUS, chunk(hop), BYTES, KEY, wqe_sync=previous)
        graph.send(TO_NEXT, chunk(hop - 1), BYTES, KEY, wqe_sync=previous)
        previous = recv

    # Tell the next rank that we are done, and hear the same from the previous one.
    graph.write(TO_NEXT, ONE, 8, KEY, FLAG, KEY, sync=True)
    graph.wait(FLAG, ">=", 2 if fault == "endless_wait" else 1)
    return graph


def write_job(folder, fault):
    folder.mkdir(parents=True, exist_ok=True)

    def saved(name, data):
        (folder / name).write_bytes(bytes(data))
        return name

    # Whole numbers, so that the sum is the same in any order.
    arrays = [np.arange(1, RANKS * CHUNK + 1, dtype="<f4") * (n + 1) for n in range(RANKS)]
    one = {"addr": ONE, "file": saved("one.bin", (1).to_bytes(16, "little"))}
    total = {"addr": DATA, "file": saved("sum.bin", sum(arrays).data), "dtype": "float32"}
    ranks = [
        {
            "subgraphs": [saved(f"wqes{rank}.bin", subgraph(rank, fault))],
            "regions": [{"key": KEY, "addr": DATA, "size": FLAG + 8 - DATA}],
            "memory": [{"addr": DATA, "file": saved(f"input{rank}.bin", array.data)}, one],
            "expected": [total],
        }
        for rank, array in enumerate(arrays)
    ]
    qps = [
        {"ranks": [rank, (rank + 1) % RANKS], "numbers": [TO_NEXT, FROM_PREVIOUS]}
        for rank in range(RANKS)
    ]
    (folder / "job.json").write_text(json.dumps({"version": 1, "ranks": ranks, "qps": qps}))


if __name__ == "__main__":
    for name in FAULTS:
        write_job(Path(sys.argv[1], name), name)
