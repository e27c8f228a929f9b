"""What a run reports, for people and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from msgengine.sw.compiler import Program
from msgengine.sw.elements import NUMPY_TYPES, element_type
from msgengine.sw.execution import Result, largest_buffer
from msgengine.sw.faults import describe_strikes, strikes_as_json
from msgengine.sw.names import counted
from msgengine.sw.sizes import format_size
from msgengine.sw.topology import Topology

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
    doorbell: str
    wrong_at: tuple[int, int] | None = None
    """The rank and address of the first wrong element."""
    sequencer: str = "hardware"
    faults: Sequence[tuple[str, int]] = ()
    """Each that was injected, and how often it struck."""

    def as_json(self) -> dict[str, Any]:
        """Figures of time are None when the simulator is untimed."""
        program, result, topology = self.program, self.result, self.program.topology
        collective, size = program.schedule.collective, largest_buffer(program)
        algbw = size / result.time_us / 1000 if result.time_us else None
        busbw = None if algbw is None else algbw * collective.bus_factor(len(program.group))
        return {
            "version": JSON_VERSION,
            "collective": collective.name,
            "algorithm": result.algorithm,
            "sim": result.sim,
            "doorbell": self.doorbell,
            "sequencer": self.sequencer,
            "ranks": len(program.group),
            "group": list(program.group),
            "dtype": NUMPY_TYPES[program.dtype].name,
            "op": program.op_name if collective.reduces else None,
            "root": program.schedule.root if collective.rooted else None,
            "in_place": program.schedule.in_place,
            "count": program.count,
            "bytes": size,
            "seed": self.seed,
            "wrong": self.wrong,
            "overflow": list(result.overflow),
            "invalid": list(result.invalid),
            "cycles": result.cycles,
            "time_us": result.time_us,
            "algbw_gb_per_s": algbw,
            "busbw_gb_per_s": busbw,
            "limit_gb_per_s": topology.payload_gb_per_s,
            "cross_rack_bytes": result.cross_rack_bytes,
            "host_accesses_during_run": result.host_accesses_during_run,
            "wall_s": result.wall_s,
            "faults": strikes_as_json(self.faults),
            "candidates": [
                {
                    "algorithm": name,
                    **asdict(estimate),
                    "roundings": roundings,
                    "eligible": eligible,
                }
                for name, estimate, roundings, eligible in program.candidates
            ],
            "topology": asdict(topology),
        }

    def __str__(self) -> str:
        facts = self.as_json()
        rows = {
            "result": f"WRONG in {counted(self.wrong, 'element')}"
            if self.wrong
            else "correct, bit for bit against numpy",
            "algorithm": f"{facts['algorithm']}, {counted(self.program.lanes, 'subgraph')} a rank",
            "simulator": f"{facts['sim']}, seed {self.seed}, {facts['wall_s']:.2f} s of real time",
            **self._flag_rows(),
            **({"faults": describe_strikes(self.faults)} if self.faults else {}),
            **self._topology_rows(),
            **self._time_rows(facts),
            "host": f"{facts['host_accesses_during_run']} accesses during the run",
        }
        return "\n".join([_title(facts), *(f"  {name:<11}{text}" for name, text in rows.items())])

    def _flag_rows(self) -> dict[str, str]:
        flags = {"overflow": self.result.overflow, "invalid": self.result.invalid}
        return {
            flag: f"raised by a reduction on rank {', '.join(map(str, ranks))}"
            for flag, ranks in flags.items()
            if ranks
        }

    def _topology_rows(self) -> dict[str, str]:
        topology = self.program.topology
        blocks = f"{counted(topology.engines, 'engine')} and {counted(topology.nics, 'NIC')}"
        rows = {"topology": f"{counted(len(topology.racks), 'rack')}; {blocks} a rank"}
        if self.result.cross_rack_bytes:
            rows["topology"] += f"; {format_size(self.result.cross_rack_bytes)} crossed racks"
        if self.result.cycles is not None:
            rows["assumed"] = describe_timing(topology)
        if self.doorbell == "classic":
            rows["doorbell"] = f"classic; a ring read is set to {topology.ring_read_ns:g} ns"
        if self.sequencer == "firmware":
            rows["sequencer"] = "firmware, on each engine's RISC-V core"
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


def describe_timing(topology: Topology) -> str:
    """The assumed inputs that matter most."""
    return (
        f"HBM {topology.hbm_latency_ns:g} ns, NIC {topology.nic_pipeline_ns:g} ns, "
        f"network {topology.path_ns:g} ns one way"
        + ("" if topology.bandwidth_limits else ", memory bandwidth not limited")
    )


def _title(facts: dict[str, Any]) -> str:
    details = [facts["op"], None if facts["root"] is None else f"root {facts['root']}"]
    name = facts["collective"] + (f" ({', '.join(filter(None, details))})" if any(details) else "")
    where = f"{name} on {counted(facts['ranks'], 'rank')}"
    if facts["collective"] == "barrier":
        return where
    elements = facts["bytes"] // NUMPY_TYPES[element_type(facts["dtype"])].itemsize
    place = "in place" if facts["in_place"] else "out of place"
    return (
        f"{where}: {elements:,} x {facts['dtype']}, {format_size(facts['bytes'])} a rank, {place}"
    )
