"""The faults to draw from, and how a run with each may end."""

import random
from dataclasses import dataclass, replace
from typing import Any

from msgengine.hw.abi.status import Status
from msgengine.sw.faults import NIC_PORTS, PORTS, Kind
from msgengine.sw.topology import Topology


@dataclass(frozen=True)
class Scenario:
    """`errors` are the root causes that may be reported."""

    name: str
    kind: Kind
    errors: tuple[Status, ...] = ()
    port: str | None = None
    rates: tuple[float, ...] = ()
    passes: bool = False
    """The fault ends by itself."""
    fatal: bool = False
    """Once it has struck, the run must fail."""

    @property
    def kills_a_nic(self) -> bool:
        return self.kind in (Kind.DEAD_LINK, Kind.DEAD_NIC) and not self.passes

    def options(self, rng: random.Random, topology: Topology, cycles: int) -> dict[str, Any]:
        """For a run that takes `cycles` without a fault."""
        one_shot = self.kind in (*PORTS, Kind.BAD_KEY, Kind.SHORT_RECV)
        at = int(cycles * rng.random() ** (3 if one_shot or self.rates else 1))
        options: dict[str, Any] = {"at": at, "port": self.port}
        is_random = self.kind in (Kind.LOSS, Kind.CORRUPTION)
        if not is_random or rng.random() < 0.3:
            options["rank"] = rng.randrange(topology.ranks)
        may_name_a_nic = self.port in NIC_PORTS or self.kind is Kind.FULL_QUEUE
        if self.kind in (Kind.DEAD_LINK, Kind.DEAD_NIC) or (may_name_a_nic and rng.random() < 0.5):
            options["nic"] = rng.randrange(topology.nics)
        if self.rates:
            options["rate"] = rng.choice(self.rates)
        if self.passes:
            options["until"] = at + rng.randrange(1, 40_000)
        return options


_ON_PORT = {
    "fetch": (Status.FETCH_ERROR,),
    "dispatcher": (Status.PACKET_FETCH_ERROR,),
}
_OF_KEYS = (Status.LOCAL_ACCESS, Status.REMOTE_ACCESS)


def _memory_error(kind: Kind, port: str) -> Scenario:
    if kind is Kind.READ_ERROR:
        errors: tuple[Status, ...] = _ON_PORT.get(port, (Status.READ_ERROR,))
    else:
        errors = (Status.RECORD_LOST,) if port == "dispatcher" else (Status.WRITE_ERROR,)
        errors += (Status.REMOTE_MEMORY,) * (port == "dma")
    # A NIC that goes back for another reason reads again, and then succeeds.
    fatal = (kind, port) != (Kind.READ_ERROR, "dma")
    return Scenario(f"{kind} {port}", kind, errors, port, fatal=fatal)


_GIVES_UP = (Status.RETRY_EXCEEDED,)
_OF_A_DEAD_NIC = (*_GIVES_UP, Status.FLUSHED, Status.QP_CLOSED, Status.WATCHDOG)

SCENARIOS = (
    Scenario("loss, light", Kind.LOSS, rates=(0.01, 0.03, 0.06)),
    Scenario("loss, heavy", Kind.LOSS, _GIVES_UP, rates=(0.2, 0.4, 0.7, 1)),
    Scenario("corruption, light", Kind.CORRUPTION, rates=(0.01, 0.03, 0.06)),
    Scenario("corruption, heavy", Kind.CORRUPTION, _GIVES_UP, rates=(0.2, 0.4, 0.7, 1)),
    Scenario("dead_link, passing", Kind.DEAD_LINK, _GIVES_UP, passes=True),
    Scenario("dead_link", Kind.DEAD_LINK, _GIVES_UP),
    Scenario("dead_nic", Kind.DEAD_NIC, _OF_A_DEAD_NIC),
    Scenario("slow_rank", Kind.SLOW_RANK, rates=(0.5, 0.8, 0.95)),
    Scenario("dead_rank", Kind.DEAD_RANK, (Status.RANK_DEAD, *_GIVES_UP)),
    Scenario("reset", Kind.RESET, (Status.CHIP_RESET, Status.REMOTE_FAILED)),
    Scenario("bad_key", Kind.BAD_KEY, _OF_KEYS),
    Scenario("short_recv", Kind.SHORT_RECV, (Status.LOCAL_LENGTH, Status.REMOTE_LENGTH)),
    Scenario("full_queue", Kind.FULL_QUEUE),
    *(_memory_error(kind, port) for kind, ports in PORTS.items() for port in ports),
)
HARMLESS = [each for each in SCENARIOS if not each.errors and each.kind is not Kind.CORRUPTION]
"""Any run may have these as well."""


def random_topology(rng: random.Random, quick: bool) -> Topology:
    """Every NIC has another on its network. One that is not `quick` may have the usual timing."""
    ranks, racks = rng.randint(2, 4), rng.random() < 0.2
    usual = not quick and rng.random() < 0.3
    return replace(
        Topology(ranks) if usual else Topology.small(ranks),
        engines=rng.choice([1, 1, 2]),
        nics=4 if racks else rng.choice([2, 2, 3]),
        scale_out_nics=2 * racks,
        rack_size=2 if racks else ranks,
        packet_payload_bytes=4096 if usual else rng.choice([256, 1024]),
    )
