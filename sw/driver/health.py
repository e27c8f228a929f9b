"""Finds what has died or been reset, and decides which NIC stands in for which."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgengine.sw.driver.chip import Chip
from msgengine.sw.errors import UsageError

NicName = tuple[int, int]
"""A rank and one of its NICs."""


def examine(chips: Sequence[Chip]) -> None:
    """Set a chip up again after a reset, and drain each dead NIC that others can stand in for.

    A stream acts on this when it is next idle: see `changes`.
    """
    for chip in chips:
        health = chip.device.health()
        if health == chip.health:
            continue
        chip.health = health
        chip.changes += 1
        if health.alive and health.resets != chip.life:
            chip.life = health.resets
            chip.write_settings_again()
        for nic in sorted(health.dead_nics):
            if cut_off_peer(chips, chip.rank, nic) is None:
                chip.drained_nics.add(nic)


@contextmanager
def draining(chips: Sequence[Chip], chip: Chip, nic: int, drained: bool) -> Iterator[None]:
    """Mark a NIC as drained, or as not, unless the streams then fail to follow."""
    examine(chips)
    name, before = f"NIC {nic} of rank {chip.rank}", set(chip.drained_nics)
    if drained and (peer := cut_off_peer(chips, chip.rank, nic)) is not None:
        raise UsageError(f"{name} cannot be drained: it is the last way to rank {peer}")
    if not drained and nic in chip.health.dead_nics:
        raise UsageError(f"{name} cannot be restored: it is still dead")
    chip.drained_nics = before | {nic} if drained else before - {nic}
    chip.changes += 1
    try:
        yield
    except UsageError:
        chip.drained_nics = before
        chip.changes += 1
        raise


def changes(chips: Sequence[Chip]) -> int:
    """A number that grows whenever the streams have to set their rings and QPs up again."""
    return sum(chip.changes for chip in chips)


def drained(chips: Sequence[Chip]) -> list[NicName]:
    return [(chip.rank, nic) for chip in chips for nic in sorted(chip.drained_nics)]


def dead(chips: Sequence[Chip]) -> list[NicName]:
    return [(chip.rank, nic) for chip in chips for nic in sorted(chip.health.dead_nics)]


def cut_off_peer(chips: Sequence[Chip], rank: int, nic: int) -> int | None:
    """A rank that this one could not reach without that NIC, if there is one."""
    own = _in_service(chips[rank]) - {nic}
    for peer in sorted(chips, key=lambda chip: chip.rank == rank):
        theirs = own if peer.rank == rank else _in_service(peer)
        networks = _networks(chips[rank], peer)
        if not any(own.intersection(each) and theirs.intersection(each) for each in networks):
            return peer.rank
    return None


def place(a: Chip, b: Chip, nic: int, channel: int) -> tuple[int, int]:
    """The NIC at each end of a connection that was asked for on `nic`.

    Only an end whose NIC is drained moves, unless its rank has no other NIC on that network.
    """
    if not any(nic in chip.drained_nics or nic in chip.health.dead_nics for chip in (a, b)):
        return nic, nic
    for network in sorted(_networks(a, b), key=lambda each: nic not in each):
        choices = [sorted(_in_service(chip).intersection(network)) for chip in (a, b)]
        if all(choices):
            turn = a.rank + b.rank + nic + channel
            near, far = (nic if nic in each else each[turn % len(each)] for each in choices)
            return near, far
    return nic, nic


def _in_service(chip: Chip) -> set[int]:
    return set(range(chip.topology.nics)) - chip.drained_nics - chip.health.dead_nics


def _networks(a: Chip, b: Chip) -> list[range]:
    topology = a.topology
    in_one_rack = topology.rack_of(a.rank) == topology.rack_of(b.rank)
    return [topology.scale_up, topology.scale_out] if in_one_rack else [topology.scale_out]
