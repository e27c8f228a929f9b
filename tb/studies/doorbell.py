"""What the express doorbell saves over a classic one, which has to read its request from a ring.

The time of that read is an input. What is measured is that the RTL pays it once and adds little,
and that the express doorbell does not pay it at all.
"""

from dataclasses import replace

from msgengine.hw.abi.events import Lane
from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.posted import ADDRESS, INDEX, REQUEST, Kind, Target
from msgengine.hw.abi.registers import DoorbellRegisters
from msgengine.hw.abi.wqe import Opcode
from msgengine.sw.cluster import Cluster
from msgengine.sw.device import Endpoint, Event
from msgengine.sw.driver import Buffer
from msgengine.sw.errors import RunError
from msgengine.sw.plot import Chart
from msgengine.sw.topology import Topology
from msgengine.sw.wqe import Subgraph
from msgengine.tb import studies
from msgengine.tb.progress import track
from msgengine.tb.studies import Figure, Input, Study
from msgengine.tb.studies._inputs import topology_inputs

SIM = "native"
PAIR = Topology(ranks=2, engines=1, nics=1)

_RING_READS_NS = (100, 200, 400, 800, 1600)
_MODES = ("express", "classic")
_MESSAGE = b"doorbell"
_LONGER_THAN_A_WRITE_NS = 10_000


def run() -> Study:
    sweep = [
        [doorbell_ns(mode, replace(PAIR, ring_read_ns=read)) for mode in _MODES]
        for read in track(_RING_READS_NS, "Ring-read latencies")
    ]
    express, classic = sweep[_RING_READS_NS.index(round(PAIR.ring_read_ns))]
    (express_write, express_reads), (classic_write, classic_reads) = map(engine_write, _MODES)
    figures = {
        "express_ns": Figure(express, "from posting the request until the transport has it"),
        "classic_ns": Figure(classic, "the same from posting its index; includes ring_read_ns"),
        "express_memory_reads": Figure(express_reads, "by the doorbell unit, for one WRITE"),
        "classic_memory_reads": Figure(classic_reads, "the same in classic mode"),
        "express_write_ns": Figure(express_write, "an engine's WRITE, from issue to completion"),
        "classic_write_ns": Figure(classic_write, "the same; it also stores the request in HBM"),
    }
    series = dict(zip(_MODES, zip(*sweep, strict=True), strict=True))
    chart = Chart(
        "From the doorbell write to the transport",
        "Ring-read latency, an input (ns)",
        "Time (ns)",
        _RING_READS_NS,
        series,
    )
    on_chip = ("ring_read_ns", "clock_ghz", "posted_write_ns", "hbm_latency_ns")
    inputs = {
        **topology_inputs(PAIR, *on_chip, "nic_pipeline_ns", "path_ns", "line_rate_gb_per_s"),
        "write_bytes": Input(len(_MESSAGE), studies.Kind.ASSUMED),
    }
    return Study(SIM, inputs, figures, [chart])


def doorbell_ns(mode: str, topology: Topology = PAIR) -> float:
    """The host rings the doorbell itself, since it takes no time to fill a ring entry."""
    with Cluster(sim=SIM, topology=topology) as cluster:
        simulation, device = cluster.driver.simulation, cluster.driver.simulation.devices[0]
        code, target = _write(cluster, qp=0)
        ring = cluster.driver.allocate(0, LINE_BYTES)
        ring.write(bytes(code))
        device.write_register(Target.NIC, 0, DoorbellRegisters.RINGS.address(), ring.addr)
        for rank, each in enumerate(simulation.devices):
            each.connect(0, 0, Endpoint(1 - rank, 0, 0), epoch=0)
        simulation.settle()
        simulation.record_events()

        reply = REQUEST.pack(reply_to=ADDRESS.pack(kind=Kind.COMPLETION, target=Target.HOST))
        kind, message = {
            "express": (Kind.REQUEST, int.from_bytes(bytes(code), "little")),
            "classic": (Kind.INDEX, INDEX.pack(index=0, opcode=Opcode.WRITE)),
        }[mode]
        posted = simulation.now
        to = ADDRESS.pack(kind=kind, target=Target.NIC)
        device.post(to, (message | reply).to_bytes(LINE_BYTES, "little"))
        simulation.advance(topology.cycles(_LONGER_THAN_A_WRITE_NS + topology.ring_read_ns))
        _check_arrived(target)
        taken = _cycle_of(simulation.take_events(), Target.NIC, Lane.ISSUE)
    return (taken - posted) / topology.clock_ghz


def engine_write(mode: str, topology: Topology = PAIR) -> tuple[float, int]:
    """The nanoseconds that an engine's WRITE takes, and its doorbell unit's reads of memory."""
    with Cluster(sim=SIM, topology=topology, doorbell=mode) as cluster:
        simulation, stream = cluster.driver.simulation, cluster.driver.stream()
        code, target = _write(cluster, qp=stream.connect(0, 1)[0])
        simulation.record_events()
        stream.submit(stream.load({0: code}))
        stream.wait()
        _check_arrived(target)
        events = simulation.take_events()
        reads = cluster.driver.counters(0)["doorbell.memory_reads"]
    start, end = (_cycle_of(events, Target.ENGINE, lane) for lane in (Lane.ISSUE, Lane.COMPLETION))
    return (end - start) / topology.clock_ghz, reads


def _write(cluster: Cluster, qp: int) -> tuple[Subgraph, Buffer]:
    """A WRITE from rank 0 to rank 1, and where it should land."""
    source, target = (cluster.driver.allocate(rank, len(_MESSAGE)) for rank in range(2))
    source.write(_MESSAGE)
    code = Subgraph()
    code.write(qp, source.addr, source.size, source.key, target.addr, target.key)
    return code, target


def _check_arrived(target: Buffer) -> None:
    if target.read().tobytes() != _MESSAGE:
        raise RunError("the WRITE did not arrive, so its time means nothing")


def _cycle_of(events: list[Event], block: Target, lane: Lane) -> int:
    (cycle,) = (each.cycle for each in events if (each.block, each.lane) == (block, lane))
    return cycle
