"""One cluster on the RTL and its twin on the reference, given the same programs."""

from collections import Counter
from dataclasses import dataclass, replace
from random import Random
from typing import Any, Self

import numpy as np

from msgengine.hw.abi.packet import SEQUENCE_BITS
from msgengine.sw.cluster import Cluster
from msgengine.sw.device import Event
from msgengine.sw.driver import Work
from msgengine.sw.driver.records import Record
from msgengine.sw.errors import RunError
from msgengine.sw.waves import Waves
from msgengine.tb.native.simulation import NativeSimulation
from msgengine.tb.programs.arena import ARENA_BYTES
from msgengine.tb.programs.generator import Program, generate
from msgengine.tb.programs.issue_order import check_order
from msgengine.tb.programs.shape import Shape
from msgengine.tb.programs.strands import Strand
from msgengine.tb.simulators.cocotb_client import CocotbSimulation

_WATCHDOG_LOG2 = 22
_SLOTS = 8
_ORDER_DEPENDENT = {"doorbell.no_recv"}

Packets = list[list[dict[int, list[bytes]]]]
"""The subgraphs of each rank, for each packet of each stream."""


@dataclass(frozen=True)
class Outcome:
    records: list[list[Record]]
    """Of each stream, without their cycles."""
    memory: list[list[bytes]]
    """What has become of the program's images."""
    events: list[Event]


class Side:
    """A cluster of some shape. All sides of a shape have the same addresses, keys and QPs."""

    def __init__(self, shape: Shape, sim: str, seed: int) -> None:
        self._shape = shape
        topology = shape.topology
        modes: dict[str, Any] = {"doorbell": shape.doorbell, "sequencer": shape.sequencer}
        if sim == NativeSimulation.name:  # Its threads would cost more than they save here.
            simulation = NativeSimulation(topology, seed, Waves.from_environment(), threads=1)
            self.cluster = Cluster(sim=simulation, **modes)
        else:
            self.cluster = Cluster(sim=sim, topology=topology, seed=seed, **modes)
        self._driver = driver = self.cluster.driver
        self._streams = [
            driver.stream(contexts=contexts, slots=_SLOTS, first_sequence=2**SEQUENCE_BITS - 3)
            for contexts in shape.contexts
        ]
        self.keys = [
            [
                driver.allocate(rank, ARENA_BYTES, memory=memory, addr=top - ARENA_BYTES).key
                for memory, top in shape.tops.items()
            ]
            for rank in range(topology.ranks)
        ]
        if isinstance(driver.simulation, NativeSimulation | CocotbSimulation):
            driver.simulation.configure(stall=shape.stall)
        driver.simulation.record_events()

    def connect(self, a: Strand, b: Strand, number: int) -> tuple[int, int]:
        low, high = (a, b) if a.rank < b.rank else (b, a)
        channel = low.place << 16 | high.place << 8 | number
        nic = (low.place + 5 * high.place + 7 * number + a.stream) % self._shape.topology.nics
        return self._streams[a.stream].connect(a.rank, b.rank, nic=nic, channel=channel)

    def run(self, program: Program, packets: Packets) -> Outcome:
        simulation = self._driver.simulation
        images = list(zip(simulation.devices, program.images, strict=True))
        for device, own in images:
            for addr, data in own:
                device.write_memory(addr, data)
        works: list[Work] = []
        for stream, own_packets in zip(self._streams, packets, strict=True):
            for subgraphs in own_packets:
                works.append(stream.load(subgraphs, watchdog_log2=_WATCHDOG_LOG2))
                stream.enqueue(works[-1])
        for stream in self._streams:
            stream.start()
        records = [
            [replace(record, start_cycle=0, end_cycle=0) for record in stream.wait().records]
            for stream in self._streams
        ]
        for work in works:
            work.free()
        memory = [[device.read_memory(at, len(data)) for at, data in own] for device, own in images]
        return Outcome(records, memory, simulation.take_events())

    def counters(self) -> list[dict[str, int]]:
        return [self._driver.counters(rank) for rank in range(self._shape.topology.ranks)]


class Trial:
    """Close it, or use it in a `with` statement. Any difference raises RunError."""

    def __init__(self, shape: Shape, sim: str, seed: int) -> None:
        self.shape = shape
        self.reference = Side(replace(shape, sequencer="hardware"), "reference", seed)
        self.rtl = Side(shape, sim, seed)
        self._random = Random(seed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.rtl.cluster.close()
        self.reference.cluster.close()

    def draw(self, wqes: int) -> Program:
        return generate(
            self.shape, self.rtl.keys, self._connect, wqes, self._random.getrandbits(64)
        )

    def compare(self, program: Program) -> int:
        """Returns how many REDUCEs raised a flag."""
        packets = encode(program)
        wanted = self.reference.run(program, packets)
        found = self.rtl.run(program, packets)
        flags = check_order(self.shape, program.strands, found.events)
        wanted_flags = check_order(self.shape, program.strands, wanted.events)
        compare_memory(program, found, wanted)
        for place in sorted(flags.keys() | wanted_flags.keys()):
            what = "rank {}, stream {}, packet {}, subgraph {}, WQE {}: overflow and invalid"
            _require_same(what.format(*place), flags.get(place), wanted_flags.get(place))
        _require_same("the records", found.records, wanted.records)
        return len(flags)

    def compare_counters(self) -> Counter[str]:
        """Returns the RTL's, summed over the ranks."""
        total = Counter[str]()
        both = zip(self.rtl.counters(), self.reference.counters(), strict=True)
        for rank, (found, wanted) in enumerate(both):
            for name in sorted(wanted.keys() - _ORDER_DEPENDENT):
                _require_same(f"rank {rank}: {name}", found[name], wanted[name])
            total.update(found)
        return total

    def _connect(self, a: Strand, b: Strand, number: int) -> tuple[int, int]:
        self.reference.connect(a, b, number)
        return self.rtl.connect(a, b, number)


def encode(program: Program) -> Packets:
    streams: dict[int, list[dict[int, list[bytes]]]] = {}
    for strand in program.strands:
        packets = streams.setdefault(strand.stream, [{} for _ in strand.subgraphs])
        for packet, wqes in zip(packets, strand.subgraphs, strict=True):
            packet.setdefault(strand.rank, []).append(b"".join(map(bytes, wqes)))
    return list(streams.values())


def compare_memory(program: Program, found: Outcome, wanted: Outcome) -> None:
    for rank, images in enumerate(program.images):
        for (start, _), got, right in zip(
            images, found.memory[rank], wanted.memory[rank], strict=True
        ):
            if got != right:
                wrong = np.flatnonzero(
                    np.frombuffer(got, np.uint8) != np.frombuffer(right, np.uint8)
                )
                at = int(wrong[-1])  # Arenas fill downwards, so this is the likeliest cause.
                what = f"rank {rank}: {wrong.size} bytes differ; the one at {start + at:#x}"
                _require_same(what, hex(got[at]), hex(right[at]))


def _require_same(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise RunError(f"{what}: {found} on the RTL, {wanted} on the reference")
