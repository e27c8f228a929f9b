"""What running a job gave."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from msgengine.sw import npy
from msgengine.sw.checks import whole_number
from msgengine.sw.driver import Record
from msgengine.sw.elements import NUMPY_TYPES
from msgengine.sw.errors import RunError, UsageError
from msgengine.sw.faults import describe_strikes, strikes_as_json
from msgengine.sw.job.compare import Mismatch
from msgengine.sw.job.model import Image, Job, holds
from msgengine.sw.names import counted
from msgengine.sw.outfile import drafts_of_results
from msgengine.sw.topology import Topology

JSON_VERSION = 1
_SHOWN = 8


@dataclass(frozen=True)
class JobResult:
    sim: str
    seed: int
    cycles: int | None
    """None if the simulator is untimed."""
    wall_s: float
    records: Sequence[Record]
    """One a rank."""
    mismatches: Sequence[Mismatch]
    topology: Topology = field(repr=False)
    _job: Job = field(repr=False)
    _memory: Sequence[Sequence[Image]] = field(repr=False)
    faults: Sequence[tuple[str, int]] = ()
    """Each that was injected, and how often it struck."""

    @property
    def ok(self) -> bool:
        return not self.mismatches

    @property
    def compared_bytes(self) -> int:
        """0 if the job has no expected memory. Then `ok` says nothing about the data."""
        return sum(image.size for rank in self._job.ranks for image in rank.expected)

    def check(self) -> None:
        """Raise RunError unless `ok`."""
        if self.mismatches:
            lines = [str(mismatch) for mismatch in self.mismatches[:_SHOWN]]
            if more := len(self.mismatches) - len(lines):
                lines.append(f"and {more} more")
            raise RunError("\n".join(lines))

    def read(self, rank: int, addr: int, size: int) -> bytes:
        """Memory as the job left it, where the job gave an image or its WQEs write."""
        rank = whole_number("rank", rank, most=len(self._memory) - 1)
        addr, size = whole_number("addr", addr), whole_number("size", size)
        for image in self._memory[rank]:
            if not size or holds(image.span, range(addr, addr + size)):
                return image.read()[addr - image.addr : addr - image.addr + size]
        if size:
            raise UsageError(
                f"the job neither names nor writes rank {rank}'s {size} B at {addr:#x}"
            )
        return b""

    def write(self, folder: Path) -> None:
        """A collective's outputs as `rank0.npy`; other memory as `rank0_0x1000.bin`."""
        if goal := self._job.collective:
            spans = {rank: self._job.ranks[rank].output for rank in goal.group}
            outputs = [self.read(rank, span.start, len(span)) for rank, span in spans.items()]
            dtype = NUMPY_TYPES[goal.dtype]
            npy.write_arrays(folder, [np.frombuffer(data, dtype) for data in outputs])
            return
        with drafts_of_results(folder) as drafts:
            for rank, images in enumerate(self._memory):
                for image in images:
                    (drafts / f"rank{rank}_{image.addr:#x}.bin").write_bytes(image.read())

    def as_json(self) -> dict[str, Any]:
        return {
            "version": JSON_VERSION,
            "ok": self.ok,
            "sim": self.sim,
            "ranks": len(self.records),
            "seed": self.seed,
            "cycles": self.cycles,
            "wall_s": self.wall_s,
            "faults": strikes_as_json(self.faults),
            "compared_bytes": self.compared_bytes,
            "mismatches": [asdict(mismatch) for mismatch in self.mismatches],
            "completions": [asdict(each) | {"status": each.status.name} for each in self.records],
            "topology": asdict(self.topology),
        }

    def __str__(self) -> str:
        in_memory = sum(mismatch.addr is not None for mismatch in self.mismatches)
        if not self.compared_bytes:
            memory = "NOT CHECKED: the job has no expected memory"
        elif in_memory:
            memory = f"WRONG in {counted(in_memory, 'image')}"
        else:
            memory = f"as the job expects, in all {counted(self.compared_bytes, 'byte')}"
        statuses = ", ".join(dict.fromkeys(record.status.name for record in self.records))
        right = len(self.mismatches) == in_memory
        blocks = counted(self.topology.engines, "engine"), counted(self.topology.nics, "NIC")
        rows = {
            "memory": memory,
            "completions": f"{'as expected' if right else 'WRONG'}: {statuses}",
            "simulator": f"{self.sim}, seed {self.seed}, {self.wall_s:.2f} s of real time",
            **({"faults": describe_strikes(self.faults)} if self.faults else {}),
            "topology": f"{blocks[0]} and {blocks[1]} a rank",
            "time": f"not measured: {self.sim} is untimed"
            if self.cycles is None
            else f"{self.cycles:,} cycles",
        }
        title = f"job of {self._job.summary}"
        return "\n".join([title, *(f"  {name:<13}{text}" for name, text in rows.items())])
