"""Starts and ends faults at their times."""

from collections.abc import Callable, Sequence
from functools import cached_property

from msgengine.sw.device import Health, Simulation
from msgengine.sw.errors import UsageError
from msgengine.sw.faults import Fault, Kind
from msgengine.tb.models.device import ModelledDevice
from msgengine.tb.models.faults.episode import Episode, chosen
from msgengine.tb.models.faults.nic import LinkFaults, NicSaboteur
from msgengine.tb.models.host import Host
from msgengine.tb.models.timeline import Timeline
from msgengine.tb.models.transport import Transport

Start = Callable[[Episode], None]
"""Makes a fault begin, and leaves in the episode's `undo` what ends it."""

_DEADLY = (Kind.DEAD_LINK, Kind.DEAD_NIC, Kind.DEAD_RANK)


class Injector:
    """Has the faults that need only the transport. A simulator of the RTL adds others.

    `timeline` is the host's, and its calls must find the rest of the simulation at rest.
    """

    def __init__(
        self,
        simulation: Simulation,
        devices: Sequence[ModelledDevice],
        transport: Transport,
        timeline: Timeline,
        host: Host,
    ) -> None:
        self._simulation = simulation
        self._topology = simulation.topology
        self._devices = devices
        self._transport = transport
        self._timeline = timeline
        self._host = host
        self._episodes: list[Episode] = []
        self._deaths: list[Episode] = []  # those under way
        self._resets = [0] * len(devices)

    def inject(self, fault: Fault) -> None:
        start = self._start_of(fault)
        if start is None:
            port = f" at port {fault.port}" if fault.port else ""
            raise UsageError(
                f"this simulator cannot inject {fault.kind}{port}; `native` has every fault"
            )
        episode = Episode(fault, f"{self._simulation.seed}/{len(self._episodes)}")
        self._episodes.append(episode)
        self._host.at_next_start.append(lambda: self._schedule(episode, start))

    def repair(self) -> None:
        for episode in self._episodes:
            episode.end()

    def strikes(self) -> list[tuple[str, int]]:
        return [(str(episode.fault), episode.count()) for episode in self._episodes]

    def _start_of(self, fault: Fault) -> Start | None:
        match fault.kind:
            case Kind.LOSS | Kind.CORRUPTION | Kind.DEAD_LINK:
                return self._drop_packets
            case Kind.DEAD_NIC:
                return self._kill_nics
            case Kind.BAD_KEY | Kind.SHORT_RECV:
                return self._sabotage
        return self._sabotage if fault.port == "dma" else None

    def _schedule(self, episode: Episode, start: Start) -> None:
        fault, now = episode.fault, self._simulation.now

        def begin() -> None:
            if not episode.over:
                start(episode)

        self._timeline.at(now + fault.at, 0, begin)
        if fault.until is not None:
            self._timeline.at(now + fault.until, 0, episode.end)

    def _drop_packets(self, episode: Episode) -> None:
        """At both ends of a link, so every NIC has to be ready for it."""
        for rank in range(self._topology.ranks):
            for nic in range(self._topology.nics):
                self._transport.nic(rank, nic).expect_losses()
        episode.undo.callback(self._trust_the_network)
        for link in self._links:
            link.add(episode)
        if episode.fault.kind in _DEADLY:
            self._deaths.append(episode)
            self._update_health(episode.rank)
            episode.undo.callback(self._update_health, episode.rank)
            episode.undo.callback(self._deaths.remove, episode)

    def _trust_the_network(self) -> None:
        for port in self._transport.ports:
            port.lossy = port.intercept is not None

    def _kill_nics(self, episode: Episode) -> None:
        episode.strikes += 1
        self._drop_packets(episode)

    def _update_health(self, rank: int) -> None:
        faults = [each.fault for each in self._deaths if each.rank == rank]
        for number in range(self._topology.nics):
            nic = self._transport.nic(rank, number)
            nic.dead = False
            if any(each.kind != Kind.DEAD_LINK and each.nic in (None, number) for each in faults):
                nic.die()
        self._devices[rank].condition = Health(
            alive=all(each.kind != Kind.DEAD_RANK for each in faults),
            resets=self._resets[rank],
            dead_nics=frozenset(each.nic for each in faults if each.nic is not None),
        )

    def _sabotage(self, episode: Episode) -> None:
        for number in chosen(episode.fault.nic, self._topology.nics):
            nic = self._transport.nic(episode.rank, number).resources
            if not isinstance(nic.saboteur, NicSaboteur):
                nic.saboteur = NicSaboteur()
            nic.saboteur.add(episode)

    @cached_property
    def _links(self) -> list[LinkFaults]:
        return [
            LinkFaults(self._transport.nic(rank, nic).resources)
            for rank in range(self._topology.ranks)
            for nic in range(self._topology.nics)
        ]
