"""Each fault gives a precise record, harms nothing else, and leaves a cluster that works."""

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.posted import ADDRESS, Kind, Target
from msgengine.hw.abi.status import Status
from msgengine.sw.cluster import Cluster
from msgengine.sw.driver import Stream
from msgengine.sw.wqe import Subgraph
from msgengine.tb.benches.system.rig import (
    AllReduce,
    contents,
    failure_of,
    filled,
    start,
    statuses,
)
from msgengine.tb.testkit import HostRun, host_case


def _check_recovered(run: HostRun, cluster: Cluster, stream: Stream) -> None:
    """The QPs that failed carry a new message to a new buffer."""
    sender, receiver = Subgraph(), Subgraph()
    qp_0, qp_1 = stream.connect(0, 1)
    data = run.random.randbytes(100)
    source, target = filled(cluster, 0, data), filled(cluster, 1, bytes(100))
    sender.send(qp_0, source.addr, source.size, source.key)
    receiver.recv(qp_1, target.addr, target.size, target.key)
    stream.submit(stream.load({0: sender, 1: receiver}))
    stream.wait()
    assert contents(target) == data


@host_case()
def illegal_wqe(run: HostRun) -> None:
    """The record has its index and cause; neither it nor what follows runs; the next work does."""
    with start(run, 1) as cluster:
        stream, before = cluster.driver.stream(), run.random.randbytes(1024)
        buffer = filled(cluster, 0, before)
        bad, good = Subgraph(), Subgraph()
        bad.nop()
        bad.nop()
        bad.copy(buffer.addr + 8, buffer.addr, 256)
        bad.set(buffer.addr + 512, 1)
        good.copy(buffer.addr + 512, buffer.addr, 512)
        queued = stream.load({0: good})
        stream.submit(stream.load({0: bad}), queued)
        first, second = failure_of(stream).records
        assert (first.status, first.wqe_index) == (Status.SRC_OVERLAP, 2)
        assert second.status == Status.ABORTED
        assert contents(buffer) == before

        stream.submit(queued)
        stream.wait()
        assert contents(buffer) == before[:512] * 2


@host_case()
def receiver_not_ready(run: HostRun) -> None:
    """A SEND with no RECV parks its QP, while a WRITE on another releases the receiver."""
    with start(run, 2) as cluster:
        stream, data = cluster.driver.stream(), run.random.randbytes(run.size(20_000, icarus=200))
        source, target = filled(cluster, 0, data), filled(cluster, 1, bytes(len(data)))
        one, flag = filled(cluster, 0, (1).to_bytes(8, "little")), filled(cluster, 1, bytes(8))
        go = filled(cluster, 0, bytes(8))
        (parked_0, parked_1), (other, _) = stream.connect(0, 1), stream.connect(0, 1, channel=1)
        sender, receiver = Subgraph(), Subgraph()
        sender.send(parked_0, source.addr, source.size, source.key)
        sender.wait(go.addr, "==", 1)
        sender.write(other, one.addr, 8, one.key, flag.addr, flag.key)
        receiver.wait(flag.addr, "==", 1)
        receiver.recv(parked_1, target.addr, target.size, target.key)
        stream.submit(stream.load({0: sender, 1: receiver}))
        cluster.driver.simulation.advance(600)
        assert contents(target) == bytes(len(data))

        go.write((1).to_bytes(8, "little"))
        stream.wait()
        assert contents(target) == data
        assert cluster.driver.counters(1)["doorbell.no_recv"] == 1


@host_case(each={"local": Status.LOCAL_ACCESS, "remote": Status.REMOTE_ACCESS})
def bad_key(run: HostRun, status: Status) -> None:
    """A WRITE with the key of another buffer writes nothing."""
    with start(run, 2) as cluster:
        stream = cluster.driver.stream()
        source, target = filled(cluster, 0, b"\xff" * 64), filled(cluster, 1, bytes(64))
        lkey = filled(cluster, 0, bytes(64)).key if status == Status.LOCAL_ACCESS else source.key
        rkey = filled(cluster, 1, bytes(64)).key if status == Status.REMOTE_ACCESS else target.key
        writer = Subgraph()
        writer.nop()
        writer.write(stream.connect(0, 1)[0], source.addr, 64, lkey, target.addr, rkey)
        stream.submit(stream.load({0: writer}))
        assert statuses(failure_of(stream)) == {0: (status, 1)}
        assert contents(target) == bytes(64)
        _check_recovered(run, cluster, stream)


@host_case()
def send_longer_than_recv(run: HostRun) -> None:
    """Both sides get a length error, and nothing is written past the RECV's buffer."""
    with start(run, 2) as cluster:
        stream = cluster.driver.stream()
        source, target = filled(cluster, 0, b"\xff" * 128), filled(cluster, 1, bytes(128))
        qp_0, qp_1 = stream.connect(0, 1)
        sender, receiver = Subgraph(), Subgraph()
        sender.send(qp_0, source.addr, 65, source.key)
        receiver.recv(qp_1, target.addr, 64, target.key)
        receiver.recv(qp_1, target.addr + 64, 64, target.key)
        stream.submit(stream.load({0: sender, 1: receiver}))
        expected = {0: (Status.REMOTE_LENGTH, 0), 1: (Status.LOCAL_LENGTH, 0)}
        assert statuses(failure_of(stream)) == expected
        _check_recovered(run, cluster, stream)
        assert contents(target)[64:] == bytes(64)


@host_case()
def watchdog(run: HostRun) -> None:
    """A RECV that nobody sends to ends in a record, and takes no later message."""
    log2 = 30
    with start(run, 2) as cluster:
        stream, stranded = cluster.driver.stream(), filled(cluster, 1, bytes(100))
        receiver = Subgraph()
        receiver.recv(stream.connect(0, 1)[1], stranded.addr, stranded.size, stranded.key)
        stream.submit(stream.load({1: receiver}, watchdog_log2=log2))
        record = failure_of(stream).record
        assert (record.rank, record.status, record.wqe_index) == (1, Status.WATCHDOG, 0)
        assert 1 << log2 <= record.end_cycle - record.start_cycle <= (2 << log2) + 200
        _check_recovered(run, cluster, stream)
        assert contents(stranded) == bytes(100)


@host_case()
def endless_wait(run: HostRun) -> None:
    """With no watchdog, the simulation sees that only polls remain, and the driver aborts."""
    with start(run, 2) as cluster:
        stream, flag = cluster.driver.stream(), filled(cluster, 0, bytes(8))
        waiter = Subgraph()
        waiter.wait(flag.addr, "==", 1)
        stream.submit(stream.load({0: waiter}, watchdog_log2=0))
        assert statuses(failure_of(stream)) == {0: (Status.ABORTED, 0)}
        _check_recovered(run, cluster, stream)


@host_case()
def one_rank_fails(run: HostRun) -> None:
    """One rank fails before its part of a collective. The others end, and a retry is exact."""
    with start(run, run.size(4, icarus=2), stall=0.2) as cluster:
        stream = cluster.driver.stream()
        collective = AllReduce(run, cluster, stream, run.size(10_001, icarus=21))
        stream.submit(stream.load({1: bytes(LINE_BYTES)}), collective.work)
        error = failure_of(stream)
        assert (error.record.rank, error.record.status) == (1, Status.BLANK_WQE)
        assert all(record.status != Status.OK for record in error.records)

        stream.submit(collective.work)
        stream.wait()
        collective.check()


@host_case()
def abort_spares_another_stream(run: HostRun) -> None:
    """One rank's collective is aborted at a random cycle. The other stream's is exact."""
    with start(run, 2, stall=0.2) as cluster:
        simulation = cluster.driver.simulation
        victim, bystander = cluster.driver.stream(), cluster.driver.stream()
        count = run.size(8001, icarus=21)
        aborted, spared = (AllReduce(run, cluster, each, count) for each in (victim, bystander))
        victim.submit(aborted.work, aborted.work)
        bystander.submit(spared.work)
        simulation.advance(run.random.randrange(150, 350))
        abort = ADDRESS.pack(target=Target.ENGINE, kind=Kind.ABORT, queue=0)
        simulation.devices[1].post(abort, bytes(LINE_BYTES))
        failure_of(victim)

        victim.submit(aborted.work)
        for stream, collective in ((bystander, spared), (victim, aborted)):
            stream.wait()
            collective.check()
