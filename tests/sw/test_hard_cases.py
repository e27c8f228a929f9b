"""Cases of docs/hard-cases.md that no other test holds. Each is checked against literal values."""

import resource
from pathlib import Path

import numpy as np
import pytest

from msgengine import Cluster, DeviceError, Status, Subgraph, UsageError
from msgengine.hw.abi.memory import HBM
from msgengine.hw.abi.packet import EPOCH_BITS
from msgengine.hw.abi.wqe import INTEGER_TYPES
from msgengine.sw.elements import NUMPY_TYPES
from msgengine.sw.topology import Topology


@pytest.mark.parametrize("in_place", [False, True])
def test_all_to_all_v_with_empty_rows_and_columns(sim, in_place):
    counts = [[2, 0, 1, 0], [0, 0, 0, 0], [0, 0, 3, 1], [1, 0, 0, 0]]
    arrays = [np.array(row, np.int32) for row in ([1, 2, 3], [], [4, 5, 6, 7], [8])]
    with Cluster(4, sim, engines=1) as cluster:
        outputs = cluster.all_to_all_v(arrays, counts, in_place=in_place).outputs
        assert [each.tolist() for each in outputs] == [[1, 2, 8], [], [3, 4, 5, 6], [7]]
        outputs = cluster.all_to_all_v([arrays[1]] * 4, [[0] * 4] * 4, in_place=in_place).outputs
        assert [each.tolist() for each in outputs] == [[]] * 4


@pytest.mark.parametrize(
    ("odd_one", "term"),
    [
        (("all_to_all_v", [[1, 2, 1], [2, 1, 1], [1, 1, 2]], "int32"), "count"),
        (("all_to_all_v", [[2, 1, 1], [1, 2, 1], [1, 1, 2]], "float32"), "type"),
        (("all_reduce", 4, "int32"), "collective"),
    ],
)
def test_ranks_that_disagree_are_named_before_anything_runs(odd_one, term):
    """Every rank's buffers have the same sizes either way, so those cannot give it away."""
    with Cluster(3, "reference") as cluster:
        driver = cluster.driver
        inputs, outputs = ([driver.allocate(rank, 16) for rank in range(3)] for _ in range(2))
        usual = cluster.compile("all_to_all_v", [[2, 1, 1], [1, 2, 1], [1, 1, 2]], "int32")
        stream = driver.stream()
        with pytest.raises(UsageError, match=f"disagree on the {term}.*: rank 0 .* but rank 1 "):
            stream.bind([usual, cluster.compile(*odd_one), usual], inputs, outputs)
        assert [driver.counters(rank)["dispatcher.packets"] for rank in range(3)] == [0] * 3

        for rank, buffer in enumerate(inputs):
            buffer.write(np.full(4, rank, np.int32))
        stream.submit(stream.bind([usual] * 3, inputs, outputs))
        stream.wait()
        assert outputs[1].read(np.int32).tolist() == [0, 1, 1, 2]


@pytest.mark.parametrize("dtype", INTEGER_TYPES, ids=lambda dtype: dtype.name)
def test_an_integer_average_is_refused_with_the_reason(cluster, dtype):
    arrays = [np.full(4, -7).astype(NUMPY_TYPES[dtype])] * 4
    for collective in (cluster.all_reduce, cluster.reduce_scatter, cluster.reduce):
        for algorithm in ("auto", "direct", "ring"):
            with pytest.raises(UsageError, match="no integer divider"):
                collective(arrays, op="avg", algorithm=algorithm)


def test_a_streams_epoch_wraps(sim):
    """Each failure starts a new epoch, and work from before it must still be aborted."""
    with Cluster(1, sim, engines=1) as cluster:
        stream, counter, add = cluster.driver.stream(), cluster.driver.allocate(0, 8), Subgraph()
        (ring,) = stream._queue.rings
        ring._epoch = 2**EPOCH_BITS - 2
        ring._start()
        add.set(counter.addr, 1, add=True)
        good, blank = stream.load({0: add}), stream.load({0: bytes(64)})
        for turn in range(1, 5):
            stream.submit(good, blank, good)
            with pytest.raises(DeviceError) as caught:
                stream.wait()
            statuses = [record.status for record in caught.value.records]
            assert statuses == [Status.OK, Status.BLANK_WQE, Status.ABORTED]
            assert counter.read(np.uint64)[0] == turn
        assert ring._epoch == 2


@pytest.mark.signoff
@pytest.mark.parametrize(
    ("opcode", "length"), [("COPY", 2**31 + 131), ("WRITE", 2**31), ("SEND", 2**32 - 1)]
)
def test_one_wqe_of_gigabytes_on_the_rtl(opcode, length):
    """The source ends at the top of HBM and is blank but for marks, so only the target is paid."""
    topology = Topology(2, engines=1, nics=1, packet_payload_bytes=1 << 20, line_rate_gb_per_s=4000)
    places = [0, 2**16 - 4, 2**30 - 4, min(2**31 - 4, length - 16), length - 8]
    marks = {place: bytes(range(8 * n + 1, 8 * n + 9)) for n, place in enumerate(places)}
    blanks = range(1 << 20, length - 32, (1 << 27) + 1)
    with Cluster(topology=topology) as cluster:
        driver, graphs = cluster.driver, {0: Subgraph(), 1: Subgraph()}
        before = resident_bytes()
        source = driver.allocate(0, length, addr=HBM.stop - length)
        target = driver.allocate(int(opcode != "COPY"), length + 16, addr=2**32 - 77)
        for place, mark in marks.items():
            source.write(mark, place)
        for place in (0, *(8 + each for each in blanks), 8 + length):
            target.write(b"\xff" * 8, place)
        assert resident_bytes() - before < 1 << 27

        stream, start = driver.stream(), target.addr + 8
        qps = stream.connect(0, 1)
        if opcode == "COPY":
            graphs[0].copy(start, source.addr, length)
        elif opcode == "WRITE":
            graphs[0].write(qps[0], source.addr, length, source.key, start, target.key)
        else:
            graphs[0].send(qps[0], source.addr, length, source.key)
            graphs[1].recv(qps[1], start, length, target.key)
        stream.submit(stream.load(graphs, watchdog_log2=30))
        stream.wait()

        wanted = {-8: b"\xff" * 8, length: b"\xff" * 8, **dict.fromkeys(blanks, bytes(8)), **marks}
        assert {at: target.read(count=8, offset=8 + at).tobytes() for at in wanted} == wanted
        assert resident_bytes() - before < length + (1 << 29)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
