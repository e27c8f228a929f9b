"""How work ended."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from msgengine.hw.abi.status import Status
from msgengine.sw.errors import RunError

# One fault makes the other ranks fail too, with these. The further along, the less one explains.
_CONSEQUENCES = (
    Status.RETRY_EXCEEDED,
    Status.WATCHDOG,
    Status.REMOTE_FAILED,
    Status.QP_CLOSED,
    Status.FLUSHED,
    Status.ABORTED,
)
_OF_NO_WQE = (Status.RECORD_LOST, Status.CHIP_RESET, Status.RANK_DEAD)


@dataclass(frozen=True)
class Record:
    """One rank's completion record. `engine`, `subgraph` and `wqe_index` locate an error."""

    submission: int
    """Position of the work among those that one `wait` covers, from 0."""
    rank: int
    status: Status
    engine: int
    subgraph: int
    wqe_index: int
    start_cycle: int
    end_cycle: int
    overflow: bool = False
    invalid: bool = False
    """These two are the REDUCEs' sticky flags, which are no error."""

    def __str__(self) -> str:
        if self.status is Status.OK:
            return f"rank {self.rank}: OK"
        if self.status in _OF_NO_WQE:
            return f"rank {self.rank}: {self.status.name}. {self.status.description}"
        return (
            f"rank {self.rank}, engine {self.engine}, subgraph {self.subgraph}, "
            f"WQE {self.wqe_index}: {self.status.name}. {self.status.description}"
        )


@dataclass(frozen=True)
class Completion:
    """Everything that one `wait` covered."""

    records: list[Record]
    cycles: int | None
    """From the first doorbell write until the host had word of the last record. None if the
    simulator is untimed."""


class DeviceError(RunError):
    """Work failed on a device. `record` is the root cause, and `records` has every rank's.

    After a hang, the message goes on to say who waited for whom. `dead_nics` has the rank and the
    number of each dead NIC that was in service, and `drained` those of them that others replace.
    """

    def __init__(
        self,
        records: Sequence[Record],
        stuck: bool = False,
        hang: str = "",
        dead_nics: Sequence[tuple[int, int]] = (),
        drained: Sequence[tuple[int, int]] = (),
    ) -> None:
        self.records = list(records)
        self.dead_nics = list(dead_nics)
        self.record = _root_cause(records, {rank for rank, _ in dead_nics})
        message = str(self.record)
        if stuck and self.record.status is Status.ABORTED:
            message = message.removesuffix(Status.ABORTED.description)
            message += "It waited for something that could never happen."
        if any(record.submission for record in records):
            message = f"submission {self.record.submission}, {message}"
        lines = [*(_obituary(nic, nic in drained) for nic in dead_nics), message, hang]
        super().__init__("\n".join(lines).rstrip())
        self._arguments = self.records, stuck, hang, self.dead_nics, list(drained)

    def __reduce__(self) -> tuple[type["DeviceError"], tuple[object, ...]]:
        return type(self), self._arguments


def _obituary(name: tuple[int, int], drained: bool) -> str:
    cure = "Its connections have moved to other NICs" if drained else "No NIC can take its place"
    return f"rank {name[0]}, NIC {name[1]} is dead, or its link is. {cure}."


def hung(records: Sequence[Record], stuck: bool) -> bool:
    """Whether failed work was ended by a watchdog or by the driver, and by no fault before that."""
    status = _root_cause(records).status
    return status is Status.WATCHDOG or (stuck and status in (Status.ABORTED, Status.REMOTE_FAILED))


def _root_cause(records: Sequence[Record], with_dead_nic: Container[int] = ()) -> Record:
    def remoteness(record: Record) -> tuple[int, int, int]:
        kind = _CONSEQUENCES.index(record.status) if record.status in _CONSEQUENCES else -1
        if record.rank in with_dead_nic and record.status in (Status.FLUSHED, Status.QP_CLOSED):
            kind = 0  # the NIC's own doing
        return kind, record.submission, record.end_cycle

    return min((each for each in records if each.status is not Status.OK), key=remoteness)
