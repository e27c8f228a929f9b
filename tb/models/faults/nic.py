"""Faults in one NIC and on the link into it."""

import random

from msgengine.hw.abi import posted
from msgengine.hw.abi.wqe import Opcode
from msgengine.sw.faults import Kind
from msgengine.tb.models.faults.episode import Episode
from msgengine.tb.models.transport.connection import Resources
from msgengine.tb.models.transport.wire import Packet, Port, Request


class LinkFaults:
    """Decides the fate of each packet where it arrives.

    Each port draws from a generator of its own, so no result depends on how a simulator
    interleaves its NICs. The payload of a corrupted packet is not changed: no CRC misses one.
    """

    def __init__(self, nic: Resources) -> None:
        self._port = nic.port
        self._drop = nic.drop
        self._episodes: dict[Episode, random.Random] = {}

    def add(self, episode: Episode) -> None:
        self._episodes[episode] = random.Random(f"{episode.seed}/{self._port.number}")
        self._port.intercept = self._intercept
        episode.undo.callback(self._remove, episode)

    def _remove(self, episode: Episode) -> None:
        del self._episodes[episode]
        if not self._episodes:
            self._port.intercept = None

    def _intercept(self, packet: Packet) -> bool:
        target, flow, body, _ = packet
        for episode, generator in self._episodes.items():
            rate = episode.fault.rate
            on_the_way = _is_faulty(target, episode) or _is_faulty(flow.source, episode)
            if on_the_way and (rate is None or generator.random() < rate):
                episode.strikes += 1
                if episode.fault.kind is Kind.CORRUPTION:
                    target.receive_in_vain(packet)
                self._drop(body)
                return True
        return False


def _is_faulty(port: Port, episode: Episode) -> bool:
    rank, nic = divmod(port.number, port.topology.nics)
    return episode.fault.rank in (None, rank) and episode.fault.nic in (None, nic)


class NicSaboteur:
    """Each of its faults strikes once, at its first chance."""

    def __init__(self) -> None:
        self._episodes: list[Episode] = []

    def add(self, episode: Episode) -> None:
        self._episodes.append(episode)

    def alter(self, request: Request) -> None:
        """The NIC's own checks then find what is wrong with it."""
        opcode = request["opcode"]
        if not request["length"]:
            return
        if self._strikes(Kind.BAD_KEY):
            key = "rkey" if opcode in (Opcode.WRITE, Opcode.WRITE_IMM) else "lkey"
            request[key] ^= posted.REQUEST[key].max
        elif opcode == Opcode.RECV and self._strikes(Kind.SHORT_RECV):
            request["length"] -= 1

    def fails_dma(self, *, write: bool) -> bool:
        return self._strikes(Kind.WRITE_ERROR if write else Kind.READ_ERROR)

    def _strikes(self, kind: Kind) -> bool:
        for episode in self._episodes:
            if episode.fault.kind is kind and not episode.over:
                episode.strikes += 1
                self._episodes.remove(episode)
                return True
        return False
