"""The latency of the paths that need no host: a put with its signal, and a triggered collective.

All run in one rack at the default timing, most of which is assumed. The host is taken to need no
time but that of its posted writes, which flatters the launch by the host.
"""

from collections.abc import Sequence

import numpy as np

from msgengine.sw.cluster import Cluster
from msgengine.sw.driver import Buffer
from msgengine.sw.driver.pe_program import PeProgram
from msgengine.sw.driver.polling import TRIGGERED_POLL_LOG2
from msgengine.sw.driver.trigger import Trigger
from msgengine.sw.errors import RunError
from msgengine.sw.plot import Chart
from msgengine.sw.topology import Topology
from msgengine.tb.progress import track
from msgengine.tb.studies import Figure, Input, Kind, Study
from msgengine.tb.studies._inputs import topology_inputs

SIM = "native"
RACK = Topology(ranks=16)
BYTES = 4096
IDLE_NS = 20_000
"""How long a triggered collective has been queued when it is released."""

_PUT_BYTES = tuple(64 << 2 * n for n in range(7))
_GIVE_UP_NS = 100_000


def run() -> Study:
    with Cluster(sim=SIM, topology=RACK) as cluster:
        landed = [signal_landed_us(cluster, size) for size in track(_PUT_BYTES, "Puts")]
        seen = [signal_seen_us(cluster, size) for size in _PUT_BYTES]
        host, triggered = all_reduce_us(cluster)
        device_counts = all_to_all_v_us(cluster)
    at = _PUT_BYTES.index(BYTES)
    figures = {
        "one_sided_us": Figure(landed[at], "a put's doorbell write, to its signal in memory"),
        "one_sided_seen_us": Figure(
            seen[at], "the same, until the target's PE has seen the signal"
        ),
        "triggered_us": Figure(
            triggered, "an AllReduce: the PEs' release, until the last sees it end"
        ),
        "host_launched_us": Figure(host, "the same: the host's doorbell write, to its last record"),
        "all_to_all_v_us": Figure(device_counts, "as triggered_us, with counts that PEs wrote"),
    }
    series = {"signal in memory": landed, "seen by a PE": seen}
    chart = Chart(
        "A put with a signal", "Bytes", "From the doorbell write (us)", _PUT_BYTES, series
    )
    on_chip = ("clock_ghz", "posted_write_ns", "hbm_latency_ns", "sram_latency_ns")
    network = ("rack_size", "nics", "nic_pipeline_ns", "path_ns", "line_rate_gb_per_s")
    inputs = {
        **topology_inputs(RACK, *on_chip, *network),
        "bytes": Input(BYTES, Kind.ASSUMED),
        "idle_ns": Input(IDLE_NS, Kind.ASSUMED),
        "poll_log2": Input(TRIGGERED_POLL_LOG2, Kind.ASSUMED),
        "host_software_ns": Input(0, Kind.ASSUMED),
    }
    return Study(SIM, inputs, figures, [chart])


def signal_landed_us(cluster: Cluster, size: int = BYTES) -> float:
    """Looks at the target's memory after every cycle, which takes no simulated time."""
    simulation, window = cluster.driver.simulation, cluster.driver.window(size)
    data = np.random.default_rng(size).bytes(size)
    window.buffers[0].write(data)
    sender = cluster.driver.pe_program(0)
    put = sender.put(window, 1, window.buffers[0], signal=0)
    launch = cluster.driver.launch(sender)
    for _ in range(cluster.topology.cycles(_GIVE_UP_NS)):
        simulation.advance(1)
        if window.signals[1].read().any():
            break
    if not window.signals[1].read().any() or window.buffers[1].read().tobytes() != data:
        raise RunError("the signal did not come, or came before its data")
    landed = simulation.now
    return cluster.topology.microseconds(landed - launch.wait()[0].began[put])


def signal_seen_us(cluster: Cluster, size: int = BYTES) -> float:
    window = cluster.driver.window(size)
    sender, receiver = map(cluster.driver.pe_program, range(2))
    put = sender.put(window, 1, window.buffers[0], signal=0)
    wait = receiver.wait_signal(window, 0)
    sent, received = cluster.driver.launch(sender, receiver).wait()
    return cluster.topology.microseconds(received.ended[wait] - sent.began[put])


def all_reduce_us(cluster: Cluster) -> tuple[float, float]:
    """One program on the same buffers: launched by the host, and triggered."""
    driver, stream = cluster.driver, cluster.driver.stream()
    program = cluster.compile("all_reduce", BYTES // 4, np.int32)
    inputs, outputs = (driver.window(BYTES).buffers for _ in range(2))

    def write(value: int) -> None:
        for buffer in inputs:
            buffer.write(np.full(BYTES // 4, value, np.int32))

    write(1)
    stream.submit(stream.bind(program, inputs, outputs))
    host = cluster.topology.microseconds(stream.wait().cycles or 0)
    _check(outputs, [[cluster.ranks] * (BYTES // 4)] * cluster.ranks)

    write(2)
    trigger = stream.trigger()
    stream.submit(stream.bind(program, inputs, outputs, trigger=trigger))
    triggered = _triggered_us(cluster, trigger, [*map(driver.pe_program, range(cluster.ranks))])
    stream.wait()
    _check(outputs, [[2 * cluster.ranks] * (BYTES // 4)] * cluster.ranks)
    return host, triggered


def all_to_all_v_us(cluster: Cluster) -> float:
    """Every rank sends `BYTES` in all, in equal blocks."""
    driver, stream, ranks = cluster.driver, cluster.driver.stream(), cluster.ranks
    program = cluster.compile_device_all_to_all_v(BYTES // 4, BYTES // 4, np.int32)
    names = ("input", "output", "send_counts", "recv_counts")
    inputs, outputs, sent, received = (driver.window(program.size(0, n)).buffers for n in names)
    trigger, block = stream.trigger(), BYTES // 4 // ranks
    pes = [driver.pe_program(rank) for rank in range(ranks)]
    for rank, each in enumerate(pes):
        each.store(inputs[rank], np.full(BYTES // 4, rank, np.int32))
        each.store(sent[rank], np.full(ranks, block, np.int64))
    work = stream.bind_device_all_to_all_v(
        program, inputs, outputs, sent, received, trigger=trigger
    )
    stream.submit(work)
    time_us = _triggered_us(cluster, trigger, pes)
    stream.wait()
    _check(outputs, [np.repeat(range(ranks), block).tolist()] * ranks)
    return time_us


def _triggered_us(cluster: Cluster, trigger: Trigger, programs: Sequence[PeProgram]) -> float:
    for program in programs:
        program.compute(cluster.topology.cycles(IDLE_NS))
        release, wait = program.release(trigger), program.wait_done(trigger)
    results = cluster.driver.launch(*programs).wait()
    start = min(each.began[release] for each in results)
    return cluster.topology.microseconds(max(each.ended[wait] for each in results) - start)


def _check(outputs: Sequence[Buffer], expected: list[list[int]]) -> None:
    if [buffer.read(np.int32).tolist() for buffer in outputs] != expected:
        raise RunError("the collective's result is wrong, so its time means nothing")
