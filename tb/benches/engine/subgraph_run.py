"""One launched subgraph, and the check that each WQE issues no sooner than it may."""

from dataclasses import dataclass, field

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Opcode
from msgengine.sw.wqe.legality import decode


@dataclass
class SubgraphRun:
    context: int
    code: bytes
    window: int
    launched: int = 0
    issues: list[int] = field(default_factory=list)
    """The cycle of each WQE's issue event."""
    complete: set[int] = field(default_factory=set)
    done: dict[str, int] | None = None
    done_cycle: int = 0
    checks_order: bool = True

    def __post_init__(self) -> None:
        lines = (self.code[at : at + LINE_BYTES] for at in range(0, len(self.code), LINE_BYTES))
        self.words = [int.from_bytes(line, "little") for line in lines]
        self.wqes = [decode(word) for word in self.words]

    @property
    def issued(self) -> int:
        return len(self.issues)

    @property
    def outcome(self) -> tuple[Status, int]:
        """The status and WQE index of its DONE."""
        assert self.done is not None
        return Status(self.done["status"]), self.done["wqe_index"]

    def note_issue(self, index: int, opcode: int, cycle: int) -> None:
        place = f"context {self.context}, WQE {index}"
        assert index == self.issued, f"{place} issued when WQE {self.issued} was next"
        assert opcode == self.wqes[index]["opcode"], f"{place} issued with opcode {opcode:#x}"
        for earlier in range(max(0, index - self.window), index):
            if self.checks_order and earlier not in self.complete:
                reason = self._reason_to_wait(index, earlier)
                assert not reason, f"{place} did not wait for WQE {earlier} ({reason})"
        self.issues.append(cycle)
        if opcode == Opcode.NOP:
            self.complete.add(index)

    def note_done(self, done: dict[str, int], cycle: int) -> None:
        in_flight = sorted(set(range(self.issued)) - self.complete)
        assert not in_flight, f"context {self.context} is done with WQEs {in_flight} in flight"
        if done["status"] == Status.OK:
            assert self.issued == len(self.wqes), f"context {self.context} is done too soon"
        self.done, self.done_cycle = done, cycle

    def _reason_to_wait(self, index: int, earlier: int) -> str | None:
        wqe, other = self.wqes[index], self.wqes[earlier]
        reasons = {
            "wqe_sync": wqe["wqe_sync"] == index - earlier,
            "fence": other["fence"],
            "rx_sync": wqe["rx_sync"] and other["opcode"] == Opcode.RECV,
            "sync": wqe["sync"],
            "WAIT": other["opcode"] == Opcode.WAIT,
            "window": index - earlier == self.window,
        }
        return next((reason for reason, holds in reasons.items() if holds), None)
