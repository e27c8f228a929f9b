"""How long a lowered schedule takes, estimated from the topology.

The model plays the schedule hop by hop and segment by segment. Each rank has engines that issue in
order, and for each network the two directions of its NICs. It leaves out the contention for memory.
All times are in nanoseconds, and arrays are indexed by lanes, then by rank.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from msgengine.hw.config import FULL
from msgengine.sw.compiler.operations import BEAT_BYTES, Lowering, Operation
from msgengine.sw.schedule import Chunk, Space
from msgengine.sw.topology import Topology

Times: TypeAlias = NDArray[Any]

# Cycles of logic, from the latency tables in docs/blocks.
_PACKET_CYCLES = 38
_MESSAGE_CYCLES = 22
_NMC_CYCLES = 24


class _Load:
    """One direction of one network in one hop, by rank."""

    def __init__(self, ranks: int, ends: list[tuple[int, int]], lengths: list[int]) -> None:
        self.bytes = np.bincount([rank for rank, _ in ends], lengths, ranks)
        self.messages, self.peers, self.on_one_qp = np.zeros((3, ranks))
        for (rank, _), messages in Counter(ends).items():
            self.messages[rank] += messages
            self.peers[rank] += 1
            self.on_one_qp[rank] = max(self.on_one_qp[rank], messages)

    def duration(self, topology: Topology, nics: int, lanes: Times, segments: int) -> Times:
        """For one segment, on the rank's busiest NIC."""
        peers = np.maximum(self.peers, 1)
        qps = np.minimum(np.ceil((peers + 1) * lanes / nics), peers * np.ceil(lanes / nics))
        size = self.bytes / np.maximum(self.messages, 1) / lanes / segments
        packets = np.maximum(1, np.ceil(size / topology.packet_payload_bytes))
        acks = np.ceil(packets / topology.packets_per_ack)
        wire = size + packets * topology.packet_overhead_bytes + acks * topology.ack_bytes
        serial: Times = self.messages / peers * qps * wire / topology.line_rate_gb_per_s
        # A QP asks its doorbell unit for one request at a time.
        turnaround = (self.on_one_qp - (segments == 1)) * topology.nic_pipeline_ns
        return np.maximum(serial, turnaround)


class _Traffic:
    """The messages of one hop on one network."""

    def __init__(self, model: "Model", nics: range, messages: list[Operation]) -> None:
        ends = [(each.sources[0].rank, each.target.rank) for each in messages]
        lengths = [each.length for each in messages]
        self.sent = _Load(model.ranks, ends, lengths)
        self.received = _Load(model.ranks, [pair[::-1] for pair in ends], lengths)
        targets, self.senders = np.array(sorted({pair[::-1] for pair in ends})).T
        self.receivers, self.firsts = np.unique(targets, return_index=True)
        # On QPs of its own it takes turns with the earlier hops' messages, instead of queueing.
        earlier = model.connected[nics]
        self.overtakes = bool(earlier) and earlier.isdisjoint(ends)
        earlier.update(ends)

        topology = model.topology
        post, pipeline = topology.posted_write_ns, topology.nic_pipeline_ns
        path = topology.path_ns_of(nics[0])
        read = max(model.latency(each.sources[0], each.length) for each in messages)
        write = max(model.latency(each.target, each.length) for each in messages)
        there = post + 3 * pipeline + read + path + _MESSAGE_CYCLES / topology.clock_ghz
        self.until_received = there + write + post
        self.until_acknowledged = there + 2 * pipeline + path + post


class _Hop:
    """What each rank computes before one round of messages, and those messages."""

    def __init__(self, model: "Model", operations: list[Operation]) -> None:
        self.beat_bytes, self.memory_bytes, self.latency = np.zeros((3, model.ranks))
        issued, recvs, nops = np.zeros((3, model.ranks))
        self.holds_messages, self.awaits_sends = np.zeros((2, model.ranks), bool)
        latencies: dict[tuple[int, int], float] = defaultdict(float)
        by_network: dict[range, list[Operation]] = defaultdict(list)
        for each in operations:
            rank, sources = each.sources[0].rank, len(each.sources)
            issued[rank] += 1
            if each.is_message:
                recvs[each.target.rank] += 1
                by_network[model.nics_between(rank, each.target.rank)].append(each)
                self.holds_messages[rank] |= each.depth > 0
            else:
                nops[rank] += max(0, len(each.producers) - 1)
                self.beat_bytes[rank] += each.length * -(-sources // 2)
                self.memory_bytes[rank] += each.length * (sources + 1)
                self.awaits_sends[rank] |= any(user.target.rank != rank for user in each.users)
                latency = model.local_latency(each)
                latencies[rank, each.depth] = max(latencies[rank, each.depth], latency)
        for (rank, _), latency in latencies.items():
            self.latency[rank] += latency
        self.waits = issued > 0
        self.wqes = issued + np.maximum(recvs, nops)  # A RECV can do a NOP's job.
        self.traffic = {nics: _Traffic(model, nics, each) for nics, each in by_network.items()}

    def issuing(self, topology: Topology) -> Times:
        """Messages beyond what the window holds go a window at a time, each after a round trip."""
        networks = self.traffic.values()
        messages = sum(each.sent.messages + each.received.messages for each in networks)
        trip = max((each.until_acknowledged for each in networks), default=0)
        stalls = np.maximum(messages - 1, 0) // FULL.window
        time: Times = self.wqes / topology.clock_ghz + stalls * trip
        return time

    def computing(self, topology: Topology, lanes: Times, segments: int) -> Times:
        """For one segment, on the rank's busiest engine."""
        share = np.ceil(lanes / topology.engines) / lanes / segments
        ports: Times = self.beat_bytes * share / (BEAT_BYTES * topology.clock_ghz)
        memory = self.memory_bytes / segments / (topology.hbm_tb_per_s * 1000)
        return np.maximum(ports, memory) if topology.bandwidth_limits else ports


class Model:
    """One schedule at one size, which `play` times for any slicing."""

    def __init__(self, lowering: Lowering, topology: Topology, group: Sequence[int]) -> None:
        self.topology = topology
        self.ranks = len(group)
        self._group = group
        self._scratch_in_sram = lowering.scratch_in_sram
        self.connected: dict[range, set[tuple[int, int]]] = defaultdict(set)
        by_hop = groupby(lowering.operations, lambda operation: operation.hop)
        self.hops = [_Hop(self, list(operations)) for _, operations in by_hop]
        self.networks = {nics for hop in self.hops for nics in hop.traffic}

    def nics_between(self, rank: int, peer: int) -> range:
        return self.topology.nics_between(self._group[rank], self._group[peer])

    def latency(self, chunk: Chunk, length: int) -> float:
        in_sram = chunk.space is Space.SCRATCH and self._scratch_in_sram
        return length and (
            self.topology.sram_latency_ns if in_sram else self.topology.hbm_latency_ns
        )

    def local_latency(self, operation: Operation) -> float:
        read = max(self.latency(source, operation.length) for source in operation.sources[:2])
        write = self.latency(operation.target, operation.length)
        return read + write + _NMC_CYCLES / self.topology.clock_ghz

    def wire_ns(self) -> float:
        loads: dict[tuple[range, bool], Times] = defaultdict(lambda: np.zeros(self.ranks))
        for nics, traffic in (item for hop in self.hops for item in hop.traffic.items()):
            loads[nics, True] += traffic.sent.bytes / len(nics)
            loads[nics, False] += traffic.received.bytes / len(nics)
        most = max((float(load.max()) for load in loads.values()), default=0)
        return most / self.topology.nic_payload_gb_per_s

    def play(self, lanes: Times, segments: int) -> Times:
        """The time from the host's doorbell write to its word of the last record, by lanes."""
        topology = self.topology
        state = _State((len(lanes), self.ranks), segments)
        for hop in self.hops:
            computing, issuing = hop.computing(topology, lanes, segments), hop.issuing(topology)
            durations = {
                nics: [
                    load.duration(topology, len(nics), lanes, segments)
                    for load in (traffic.sent, traffic.received)
                ]
                for nics, traffic in hop.traffic.items()
            }
            for segment in range(segments):
                state.wait_for_window(hop)
                state.compute(segment, hop, computing, issuing)
                for nics, traffic in hop.traffic.items():
                    state.transfer(segment, nics, traffic, *durations[nics])
                state.end_turn(segment, hop)
        # The packet, its descriptors and the first WQEs are read in turn; the record is written.
        fixed = 4 * (topology.hbm_latency_ns + topology.posted_write_ns)
        return state.end() + fixed + _PACKET_CYCLES / topology.clock_ghz


class _State:
    """When each resource is next free, and when each segment's data is there."""

    def __init__(self, shape: tuple[int, int], segments: int) -> None:
        self._issue = self._nmc = np.zeros(shape)
        self._ready, self._acknowledged = np.zeros((2, segments, *shape))
        self._window: deque[tuple[float, Times]] = deque()
        self._egress: dict[range, Times] = defaultdict(lambda: np.zeros(shape))
        self._ingress: dict[range, Times] = defaultdict(lambda: np.zeros(shape))

    def wait_for_window(self, hop: _Hop) -> None:
        """A turn's WQEs all end at about the same time, so it leaves the window as a whole."""
        while self._window and sum(n for n, _ in self._window) + hop.wqes.max() > FULL.window:
            self._issue = np.maximum(self._issue, self._window.popleft()[1])

    def end_turn(self, segment: int, hop: _Hop) -> None:
        ended = np.maximum(self._ready[segment], self._acknowledged[segment]) * (hop.wqes > 0)
        self._window.append((hop.wqes.max(), ended))

    def compute(self, segment: int, hop: _Hop, computing: Times, issuing: Times) -> None:
        ready = np.maximum(self._ready[segment], self._acknowledged[segment] * hop.awaits_sends)
        start = np.maximum(self._issue, ready * hop.waits)
        self._nmc = np.maximum(self._nmc, start) + computing
        done = (self._nmc + hop.latency) * (hop.latency > 0)
        self._issue = np.where(hop.holds_messages, done, start) + issuing
        self._ready[segment] = np.maximum(self._ready[segment], done)

    def transfer(
        self, segment: int, nics: range, traffic: _Traffic, sending: Times, receiving: Times
    ) -> None:
        sends, to = traffic.sent.messages > 0, traffic.receivers
        began = np.where(sends, np.maximum(self._egress[nics], self._issue), self._egress[nics])
        ended = self._egress[nics] = began + sending * sends
        if traffic.overtakes:
            later = self._ready[segment + 1 :]
            later += sending * sends * (later > self._issue + traffic.until_received)
        first = np.minimum.reduceat(began[:, traffic.senders], traffic.firsts, axis=1)
        last = np.maximum.reduceat(ended[:, traffic.senders], traffic.firsts, axis=1)
        ingress = self._ingress[nics]
        ingress[:, to] = np.maximum(np.maximum(ingress[:, to], first) + receiving[:, to], last)
        ready = self._ready[segment]
        ready[:, to] = np.maximum(ready[:, to], ingress[:, to] + traffic.until_received)
        latest = ingress[:, to].max(axis=1, keepdims=True) + traffic.until_acknowledged
        self._acknowledged[segment] = np.maximum(self._acknowledged[segment], latest * sends)

    def end(self) -> Times:
        ends: Times = np.maximum(self._ready, self._acknowledged).max(axis=(0, 2))
        return ends
