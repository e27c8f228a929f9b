"""The hardware counters of all ranks, and how close they come to the limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from msgengine.hw.abi.registers import Stall
from msgengine.hw.config import FULL
from msgengine.sw.topology import Topology

_STALLS = "engine.stall_cycles."
_ISSUING = _STALLS + Stall.NONE.name.lower()  # which only repeats engine.wqes


@dataclass(frozen=True)
class Counters:
    """`ranks` has each rank's `Driver.counters`."""

    topology: Topology
    ranks: Sequence[dict[str, int]]

    def shares(self) -> dict[str, tuple[float, str]]:
        """For some counters, the share of a limit, and that limit. None if cycles are unknown."""
        cycles, busy = self._mean("dispatcher.busy_cycles"), self._mean("engine.busy_cycles")
        if not cycles or not busy:
            return {}
        topology = self.topology
        rate, nmc = topology.payload_gb_per_s, topology.engines * FULL.nmc_bytes
        line = (cycles * rate / topology.clock_ghz, f"the NICs' {rate:.1f} GB/s")
        limits = {
            "doorbell.sent_bytes": line,
            "doorbell.received_bytes": line,
            "engine.nmc_bytes": (cycles * nmc, f"the NMCs' {nmc:,} B a cycle"),
            "engine.wqes": (cycles * topology.engines, "one a cycle on each engine"),
            "engine.busy_cycles": (cycles * topology.engines, "the run, on each engine"),
            **{
                name: (busy, "the engines' busy cycles")
                for name in self.ranks[0]
                if name.startswith((_STALLS, "engine.nmc_cycles")) and name != _ISSUING
            },
        }
        return {name: (self._mean(name) / most, text) for name, (most, text) in limits.items()}

    def as_json(self) -> dict[str, Any]:
        shares = {name: share for name, (share, _) in self.shares().items()}
        return {"ranks": list(self.ranks), "share_of_limit": shares}

    def __str__(self) -> str:
        shares = self.shares()
        rows = [("counters, a rank", "least", "mean", "most", "")]
        for name in filter(lambda name: name != _ISSUING, self.ranks[0]):
            values = [counters[name] for counters in self.ranks]
            share = "{:6.1%} of {}".format(*shares[name]) if name in shares else ""
            least, mean, most = (f"{pick(values):,.0f}" for pick in (min, fmean, max))
            rows.append((f"  {name}", least, mean, most, share))
        names, numbers = (max(len(row[column]) for row in rows) + 2 for column in (0, 3))
        return "\n".join(
            f"{name:{names}}{''.join(f'{each:>{numbers + 1}}' for each in row)}  {share}".rstrip()
            for name, *row, share in rows
        )

    def _mean(self, name: str) -> float:
        return fmean(counters.get(name, 0) for counters in self.ranks)
