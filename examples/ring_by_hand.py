"""The ring AllReduce of the MTIA 300 paper's Figure 10, by hand: 15 WQEs on each of 4 ranks.

Usage: python examples/ring_by_hand.py [verilator|icarus|reference]

Nothing waits for a SEND, although a later RECV overwrites what it reads. That is safe because of
the other ranks: the finished chunk cannot come back before the SEND has delivered its share of it.
"""

import sys

import numpy as np

import msgengine

RANKS = 4
CHUNK = 256  # elements
CHUNK_BYTES = 4 * CHUNK


def ring_subgraph(rank, data, scratch, to_next, from_previous, careless=False):
    """One rank's WQEs. If `careless`, the first add does not wait for its RECV."""

    def chunk(behind):
        return data.addr + (rank - behind) % RANKS * CHUNK_BYTES

    graph = msgengine.Subgraph()
    previous = None

    # Three rounds of RECV, SEND and add leave each rank with one chunk of the sum.
    for hop in range(RANKS - 1):
        recv = graph.recv(from_previous, scratch.addr, CHUNK_BYTES, scratch.key, wqe_sync=previous)
        graph.send(to_next, chunk(hop), CHUNK_BYTES, data.key, wqe_sync=previous)
        own = chunk(hop + 1)
        arrival = None if careless and hop == 0 else recv
        previous = graph.reduce(own, scratch.addr, own, CHUNK, "float32", wqe_sync=arrival)

    # Three rounds of RECV and SEND hand those chunks round.
    for hop in range(RANKS - 1):
        recv = graph.recv(from_previous, chunk(hop), CHUNK_BYTES, data.key, wqe_sync=previous)
        graph.send(to_next, chunk(hop - 1), CHUNK_BYTES, data.key, wqe_sync=previous)
        previous = recv
    return graph


def all_reduce(cluster, arrays, careless_rank=None):
    """Run the ring in place, and return what each rank's buffer then holds."""
    driver = cluster.driver
    stream = driver.stream()
    links = [stream.connect(rank, (rank + 1) % RANKS) for rank in range(RANKS)]

    buffers, subgraphs = [], {}
    for rank, array in enumerate(arrays):
        data = driver.allocate(rank, array.nbytes)
        data.write(array)
        buffers.append(data)
        subgraphs[rank] = ring_subgraph(
            rank,
            data,
            scratch=driver.allocate(rank, CHUNK_BYTES),
            to_next=links[rank][0],
            from_previous=links[rank - 1][1],
            careless=rank == careless_rank,
        )

    stream.submit(stream.load(subgraphs))
    stream.wait()
    return [buffer.read(np.float32) for buffer in buffers]


def main(sim="verilator"):
    # Whole numbers, so that the sum is the same in any order.
    arrays = [np.arange(1, RANKS * CHUNK + 1, dtype=np.float32) * (n + 1) for n in range(RANKS)]
    with msgengine.Cluster(RANKS, sim) as cluster:
        for title, careless_rank in (("As published", None), ("Without one wqe_sync", 0)):
            outputs = all_reduce(cluster, arrays, careless_rank)
            wrong = np.count_nonzero(np.stack(outputs) != sum(arrays))
            print(f"{title}: {wrong} wrong elements on {sim}")


if __name__ == "__main__":
    main(*sys.argv[1:])
