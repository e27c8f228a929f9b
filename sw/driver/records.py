"""How work ended."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgengine.hw.abi.status import Status
from msgengine.sw.errors import RunError

# One fault makes the other ranks fail too, with these. The further along, the less one explains.
_CONSEQUENCES = (
    Status.WATCHDOG,
    Status.REMOTE_FAILED,
    Status.QP_CLOSED,
    Status.FLUSHED,
    Status.ABORTED,
)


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

    After a hang, the message goes on to say who waited for whom.
    """

    def __init__(self, records: Sequence[Record], stuck: bool = False, hang: str = "") -> None:
        self.records = list(records)
        self.record = _root_cause(records)
        message = str(self.record)
        if stuck and self.record.status is Status.ABORTED:
            message = message.removesuffix(Status.ABORTED.description)
            message += "It waited for something that could never happen."
        if any(record.submission for record in records):
            message = f"submission {self.record.submission}, {message}"
        super().__init__(f"{message}\n{hang}".rstrip())
        self._stuck, self._hang = stuck, hang

    def __reduce__(self) -> tuple[type["DeviceError"], tuple[list[Record], bool, str]]:
        return type(self), (self.records, self._stuck, self._hang)


def hung(records: Sequence[Record], stuck: bool) -> bool:
    """Whether failed work was ended by a watchdog or by the driver, and by no fault before that."""
    status = _root_cause(records).status
    return status is Status.WATCHDOG or (stuck and status in (Status.ABORTED, Status.REMOTE_FAILED))


def _root_cause(records: Sequence[Record]) -> Record:
    return min((each for each in records if each.status is not Status.OK), key=_remoteness)


def _remoteness(record: Record) -> tuple[int, int, int]:
    kind = _CONSEQUENCES.index(record.status) if record.status in _CONSEQUENCES else -1
    return kind, record.submission, record.end_cycle
