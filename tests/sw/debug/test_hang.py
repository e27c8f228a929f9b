"""Who waits for whom. The RTL's registers and the reference must tell the same story."""

import pickle
from dataclasses import replace

import pytest

from msgengine import Cluster, DeviceError, Status, Subgraph, exec_job
from msgengine.sw.job.reader import load_job

with_rtl = pytest.mark.parametrize("sim", ["reference", "verilator"])


class Rig:
    """Ranks in a ring, each with a buffer and one subgraph to fill in."""

    def __init__(self, cluster):
        ranks = range(cluster.ranks)
        self.stream = cluster.driver.stream()
        self.buffers = [cluster.driver.allocate(rank, 64, addr=0x10000) for rank in ranks]
        self.links = [self.stream.connect(rank, (rank + 1) % len(ranks)) for rank in ranks]
        self.graphs = {rank: Subgraph() for rank in ranks}

    def send(self, rank, **flow):
        self.graphs[rank].send(self.links[rank][0], 0x10000, 8, self.buffers[rank].key, **flow)

    def recv(self, rank, **flow):
        self.graphs[rank].recv(self.links[rank - 1][1], 0x10008, 8, self.buffers[rank].key, **flow)

    def failure(self, *later, watchdog_log2=10):
        works = [
            self.stream.load(each, watchdog_log2=watchdog_log2) for each in (self.graphs, *later)
        ]
        self.stream.submit(*works)
        with pytest.raises(DeviceError) as caught:
            self.stream.wait()
        return caught.value

    def story(self, *later, **options):
        return [line.strip() for line in str(self.failure(*later, **options)).splitlines()[2:]]


def story_of(job, sim):
    return exec_job(job, sim).mismatches[0].message.splitlines()[1:]


@with_rtl
def test_a_missing_recv(planted, sim):
    assert story_of(planted / "missing_recv", sim) == [
        "Who waits for whom:",
        "  rank 2 engine 0 WQE 15, WAIT, waits for [0x3008] >= 1, but it is 0 until rank 1's "
        "WQE 15 writes it",
        "  rank 1 engine 0 WQE 15, WRITE on QP 0, waits for WQE 14 (SYNC)",
        "  rank 1 engine 0 WQE 14, SEND on QP 0, waits for rank 2, which has no RECV left for it",
        "Cause: a RECV is missing on rank 2, which has 5 RECVs on its QP 1 for the 6 SENDs of "
        "rank 1.",
    ]


@with_rtl
@pytest.mark.parametrize(("watchdog_log2", "status"), [(0, "ABORTED"), (40, "WATCHDOG")])
def test_a_wait_that_is_never_met_ends_whatever_the_watchdog(planted, sim, watchdog_log2, status):
    job = load_job(planted / "endless_wait")
    result = exec_job(replace(job, watchdog_log2=watchdog_log2), sim)
    assert result.mismatches[0].message.splitlines()[1:] == [
        "Who waits for whom:",
        "  rank 2 engine 0 WQE 16, WAIT, waits for [0x3008] >= 2, but it is 1",
        "Cause: the WAIT can never be met: all that writes rank 2's address 0x3008 is complete: "
        "rank 1 engine 0 WQE 15, WRITE on QP 0.",
    ]
    assert result.records[2].status.name == status


def test_leaving_out_polls_changes_no_cycle():
    def end_cycle(wait_for_it):
        with Cluster(1, "verilator") as cluster:
            rig = Rig(cluster)
            rig.graphs[0].wait(0x10000, "==", 1)
            rig.stream.submit(rig.stream.load(rig.graphs, watchdog_log2=17))
            cluster.driver.simulation.advance(
                0 if wait_for_it else 1 << 19
            )  # which makes every poll
            with pytest.raises(DeviceError) as caught:
                rig.stream.wait()
            return caught.value.record.end_cycle, cluster.driver.counters(0)

    assert end_cycle(True) == end_cycle(False)


@with_rtl
def test_a_circle(sim):
    with Cluster(2, sim) as cluster:
        rig = Rig(cluster)
        for rank, flow in enumerate(({"rx_sync": True}, {"wqe_sync": 1})):
            rig.recv(rank)
            rig.send(rank, **flow)
        assert rig.story() == [
            "rank 0 engine 0 WQE 0, RECV on QP 0, waits for rank 1, whose WQE 1 has not issued",
            "rank 1 engine 0 WQE 1, SEND on QP 0, waits for WQE 0 (WQE_SYNC)",
            "rank 1 engine 0 WQE 0, RECV on QP 0, waits for rank 0, whose WQE 1 has not issued",
            "rank 0 engine 0 WQE 1, SEND on QP 0, waits for WQE 0 (RX_SYNC)",
            "Cause: a deadlock: these 4 WQEs, from rank 0 engine 0 WQE 0, RECV on QP 0, wait in a "
            "circle.",
        ]


@with_rtl
def test_a_partner_in_a_later_packet_and_beyond_the_window(sim):
    with Cluster(2, sim) as cluster:
        rig = Rig(cluster)
        rig.send(0)
        later = {1: Subgraph()}
        later[1].recv(rig.links[0][1], 0x10000, 8, rig.buffers[1].key)
        for _ in range(70):
            rig.graphs[1].nop()
        rig.graphs[1].wait(0x10020, "!=", 0)
        assert rig.story(later) == [
            "rank 0 engine 0 WQE 0, SEND on QP 0, waits for rank 1, whose WQE 0 has not issued",
            "rank 1 engine 0 of submission 1 WQE 0, RECV on QP 0, waits for the packet before "
            "its own",
            "rank 1 engine 0 WQE 70, WAIT, waits for [0x10020] != 0, but it is 0",
            "Cause: the WAIT can never be met: no WQE writes rank 1's address 0x10020.",
        ]


def test_a_set_behind_its_own_wait():
    with Cluster(1, "reference") as cluster:
        rig = Rig(cluster)
        rig.graphs[0].wait(0x10000, "==", 1)
        rig.graphs[0].nop()
        rig.graphs[0].set(0x10000, 1)
        assert (
            rig.story()[1]
            == "rank 0 engine 0 WQE 2, SET, is behind WQE 1, which waits for WQE 0 (WAIT)"
        )


def test_a_missing_send_and_a_long_chain():
    with Cluster(16, "reference") as cluster:
        rig = Rig(cluster)
        for rank in range(1, 16):
            rig.recv(rank, fence=True)
        for rank in range(1, 15):
            rig.send(rank)
        story = rig.story()
    assert story[0].startswith("rank 15 engine 0 WQE 0, RECV")
    assert (len(story), story[6]) == (14, "... and so on, through 17 more")
    assert story[-1] == (
        "Cause: a SEND is missing on rank 0, which has 0 SENDs on its QP 0 for the 1 RECV of "
        "rank 1."
    )


def test_a_watchdog_that_is_too_short_blames_no_wqe():
    with Cluster(2, "verilator") as cluster:
        rig = Rig(cluster)
        large = [cluster.driver.allocate(rank, 1 << 18) for rank in range(2)]
        rig.graphs[0].send(rig.links[0][0], large[0].addr, 1 << 18, large[0].key)
        rig.graphs[1].recv(rig.links[0][1], large[1].addr, 1 << 18, large[1].key)
        causes = [line for line in rig.story(watchdog_log2=8) if line.startswith("Cause")]
    assert causes
    assert all("the watchdog is too short" in cause for cause in causes)


def test_a_fault_is_no_hang_and_a_hang_survives_pickling():
    with Cluster(2, "reference") as cluster:
        rig = Rig(cluster)
        rig.recv(0)
        hang = rig.failure()
        rig.graphs[1].raw(bytes(64))
        fault = rig.failure()
    assert "a SEND is missing" in str(pickle.loads(pickle.dumps(hang)))
    assert (fault.record.status, str(fault).count("\n")) == (Status.BLANK_WQE, 0)
