"""What a run reports, for people and as JSON."""

from dataclasses import asdict, dataclass
from typing import Any

from msgengine.sw.cluster import Result
from msgengine.sw.compiler import Program
from msgengine.sw.elements import NUMPY_TYPES
from msgengine.sw.schedule import Space
from msgengine.sw.sizes import format_size

JSON_VERSION = 1


@dataclass(frozen=True)
class Report:
    """A result, with the verdict of the self-check."""

    program: Program
    result: Result
    seed: int
    wrong: int
    """Elements, over all ranks, whose bits differ from numpy's."""
    first_wrong: str | None

    def as_json(self) -> dict[str, Any]:
        """Figures of time are None when the simulator is untimed."""
        program, result, topology = self.program, self.result, self.program.topology
        collective, size = program.schedule.collective, program.size(0, Space.INPUT)
        algbw = size / result.time_us / 1000 if result.time_us else None
        busbw = None if algbw is None else algbw * collective.bus_factor(topology.ranks)
        return {
            "version": JSON_VERSION,
            "collective": collective.name,
            "algorithm": result.algorithm,
            "sim": result.sim,
            "ranks": topology.ranks,
            "dtype": NUMPY_TYPES[program.dtype].name,
            "op": program.op.name.lower(),
            "in_place": program.schedule.in_place,
            "count": program.count,
            "bytes": size,
            "seed": self.seed,
            "wrong": self.wrong,
            "cycles": result.cycles,
            "time_us": result.time_us,
            "algbw_gb_per_s": algbw,
            "busbw_gb_per_s": busbw,
            "limit_gb_per_s": topology.payload_gb_per_s,
            "cross_rack_bytes": result.cross_rack_bytes,
            "host_accesses_during_run": result.host_accesses_during_run,
            "wall_s": result.wall_s,
            "topology": asdict(topology),
        }

    def __str__(self) -> str:
        facts = self.as_json()
        place = "in place" if facts["in_place"] else "out of place"
        title = (
            f"{facts['collective']} ({facts['op']}) on {_count(facts['ranks'], 'rank')}: "
            f"{facts['count']:,} x {facts['dtype']}, {format_size(facts['bytes'])} a rank, {place}"
        )
        rows = {
            "result": f"WRONG in {_count(self.wrong, 'element')}"
            if self.wrong
            else "correct, bit for bit against numpy",
            "algorithm": f"{facts['algorithm']}, {_count(self.program.lanes, 'subgraph')} a rank",
            "simulator": f"{facts['sim']}, seed {self.seed}, {facts['wall_s']:.2f} s of real time",
            **self._topology_rows(),
            **self._time_rows(facts),
            "host": f"{facts['host_accesses_during_run']} accesses during the run",
        }
        return "\n".join([title, *(f"  {name:<11}{text}" for name, text in rows.items())])

    def _topology_rows(self) -> dict[str, str]:
        topology = self.program.topology
        blocks = f"{_count(topology.engines, 'engine')} and {_count(topology.nics, 'NIC')}"
        rows = {"topology": f"{_count(len(topology.racks), 'rack')}; {blocks} a rank"}
        if self.result.cycles is not None:
            rows["assumed"] = (
                f"HBM {topology.hbm_latency_ns:g} ns, NIC {topology.nic_pipeline_ns:g} ns, "
                f"network {topology.path_ns:g} ns one way"
                + ("" if topology.bandwidth_limits else ", memory bandwidth not limited")
            )
        return rows

    def _time_rows(self, facts: dict[str, Any]) -> dict[str, str]:
        if facts["cycles"] is None:
            return {"time": f"not measured: {facts['sim']} is untimed"}
        clock = self.program.topology.clock_ghz
        return {
            "time": f"{facts['cycles']:,} cycles, {facts['time_us']:.3f} us at {clock:g} GHz",
            "bandwidth": f"algbw {facts['algbw_gb_per_s']:.1f} GB/s, "
            f"busbw {facts['busbw_gb_per_s']:.1f} GB/s of the NICs' {facts['limit_gb_per_s']:.1f}",
        }


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
