"""Work of every kind on one cluster. As a script under mpiexec, it pickles what it saw."""

import pickle
import sys
from pathlib import Path

import numpy as np

from msgengine import Cluster, DeviceError, Subgraph
from msgengine.sw.processes import as_one_of
from msgengine.sw.topology import Topology

# Two processes meet at a rack's edge; three also within a rack.
TOPOLOGY = Topology(4, engines=1, nics=3, scale_out_nics=1, rack_size=2)
FAR = 2  # the scale-out NIC


def collectives(cluster):
    arrays = list(np.random.default_rng(0).standard_normal((4, 9000), np.float32))
    for result in (
        cluster.all_reduce(arrays, algorithm="ring"),
        cluster.all_to_all(arrays),
        cluster.broadcast(arrays, root=3),
        cluster.group([1, 0]).all_gather(arrays[:2]),
        cluster.barrier(),
    ):
        yield result.cycles, result.cross_rack_bytes, [each.tobytes() for each in result.outputs]


def by_hand(cluster):
    stream = cluster.driver.stream()
    source, target = (cluster.driver.allocate(rank, 64) for rank in (0, 3))
    out, back = stream.connect(0, 3, nic=FAR)
    send, recv, bad_key, wait = (Subgraph() for _ in range(4))
    send.send(out, source.addr, 64, source.key)
    recv.recv(back, target.addr, 64, target.key)
    bad_key.write(out, source.addr, 8, source.key, target.addr, 999)
    wait.wait(target.addr, "==", 1)

    source.write(bytes(range(64)))
    stream.enqueue(stream.load({0: send, 3: recv}))
    stream.start([0])
    cluster.driver.simulation.advance(12_345)  # so that the SEND finds no RECV
    yield stream.wait(), target.read().tobytes()
    for graphs, watchdog_log2 in (({0: bad_key}, 0), ({0: send, 3: wait}, 14), ({3: recv}, 0)):
        stream.submit(stream.load(graphs, watchdog_log2=watchdog_log2))
        try:
            stream.wait()
        except DeviceError as error:
            yield str(error), error.records


def tell():
    with Cluster(topology=TOPOLOGY) as cluster:
        simulation = cluster.driver.simulation
        simulation.record_events()
        steps = [
            (simulation.now, each) for part in (collectives, by_hand) for each in part(cluster)
        ]
        return steps, simulation.take_events(), cluster.driver.counters(3), simulation.traffic()


if __name__ == "__main__":
    from msgengine.tb.mpi.processes import MpiProcesses

    processes = MpiProcesses()
    with as_one_of(processes):
        processes.greet()
        Path(sys.argv[1], f"{processes.index}.pickle").write_bytes(pickle.dumps(tell()))
    processes.part(None)
