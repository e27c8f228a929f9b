"""Runs the same bound work before, with and after a fault, and judges each run."""

import random
from dataclasses import dataclass
from typing import Any

from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import DoorbellRegisters
from msgengine.sw.cluster import Cluster
from msgengine.sw.device import Traffic
from msgengine.sw.driver import DeviceError
from msgengine.sw.errors import Error
from msgengine.sw.faults import Kind
from msgengine.tb.native.simulation import NativeSimulation
from msgengine.tb.signoff.fault_runs.guards import guard_memory
from msgengine.tb.signoff.fault_runs.scenarios import HARMLESS, SCENARIOS, Scenario, random_topology
from msgengine.tb.signoff.fault_runs.workloads import (
    DeviceCounts,
    RandomCollective,
    RandomReduction,
    Signals,
    Workload,
)

RIGHT = "right"
CYCLE_LIMIT = 1 << 27
"""Of one run. A rank that waits for a dead one takes up to 2^25, and the driver as long again."""
_QUIET_CYCLES = 100_000
_MOST_TRIES = 50
_ODDS_OF_ANOTHER = 0.12  # for each harmless fault
_ODDS_OF_FIRMWARE = 0.25
_ELSEWHERE = ("REMOTE_MEMORY", "REMOTE_LENGTH", "REMOTE_FAILED", "RETRY_EXCEEDED")


@dataclass(frozen=True)
class Verdict:
    seed: int
    scenario: str
    traits: tuple[str, ...]
    """What the summary counts runs by."""
    setting: str
    outcome: str
    """RIGHT, or the status of the error."""
    strikes: int
    violation: str | None


class _Violation(Exception):
    """The product has broken a promise."""


def run_trial(seed: int) -> Verdict:
    """The seed picks the scenario in rotation, and all else at random."""
    scenario = SCENARIOS[seed % len(SCENARIOS)]
    trial = _Trial(scenario, seed)
    try:
        with trial.cluster:
            trial.run()
        violation = None
    except (_Violation, Error) as error:
        violation = f"{trial.step}: {error}"
    setting = "; ".join(trial.setting)
    return Verdict(
        seed, scenario.name, trial.traits, setting, trial.outcome, trial.strikes, violation
    )


def _draw_workload(scenario: Scenario, rng: random.Random) -> type[Workload]:
    """One that uses what the fault strikes."""
    if scenario.port == "semaphore":
        return Signals
    if scenario.port == "core":
        writes = scenario.kind is Kind.WRITE_ERROR
        return Signals if writes and rng.random() < 0.5 else DeviceCounts
    collective = RandomReduction if scenario.port in ("a", "b", "s") else RandomCollective
    weights = {
        collective: 7,
        Signals: 2 * (scenario.kind is not Kind.SHORT_RECV),
        DeviceCounts: int(scenario.port != "b"),
    }
    return rng.choices(list(weights), list(weights.values()))[0]


class _Trial:
    def __init__(self, scenario: Scenario, seed: int) -> None:
        self._scenario = scenario
        self._rng = rng = random.Random(seed)
        self._new_workload = _draw_workload(scenario, rng)
        topology = random_topology(rng, quick=self._new_workload.polls)
        classic = scenario.port in ("ring", "request") or rng.random() < 0.2
        sequencer = "firmware" if rng.random() < _ODDS_OF_FIRMWARE else "hardware"
        self._simulation = NativeSimulation(topology, seed, threads=1)
        self._simulation.on_progress = self._check_time
        self._deadline = CYCLE_LIMIT
        doorbell = "classic" if classic else "express"
        self.cluster = Cluster(sim=self._simulation, doorbell=doorbell, sequencer=sequencer)
        self.traits = (f"{doorbell} doorbell", f"{sequencer} sequencer", self._new_workload.kind)
        self.setting = [f"{topology.ranks} ranks", *self.traits[:2]]
        self.step, self.outcome, self.strikes = "setting up", RIGHT, 0

    def run(self) -> None:
        self._memories = guard_memory(self.cluster.driver)
        self._stream = self.cluster.driver.stream()
        for _ in range(_MOST_TRIES):
            self._try()
            if self.strikes:
                return
        raise _Violation("the fault never struck")

    def _try(self) -> None:
        """With new work and a new moment, since a fault may find nothing to strike."""
        cluster, rng, scenario = self.cluster, self._rng, self._scenario
        self._workload = self._new_workload(cluster, self._stream, rng)
        self.setting[3:] = [self._workload.name]
        cycles, earlier = self._require_right("before the fault"), len(cluster.strikes())

        options = scenario.options(rng, cluster.topology, cycles)
        cluster.inject(scenario.kind, **options)
        for harmless in HARMLESS:
            if rng.random() < _ODDS_OF_ANOTHER:
                cluster.inject(harmless.kind, **harmless.options(rng, cluster.topology, cycles))
        self.setting += [fault for fault, _ in cluster.strikes()[earlier:]]
        error = self._replay("with the fault")
        self.strikes = cluster.strikes()[earlier][1]
        self.outcome = error.record.status.name if error else RIGHT
        self._judge(error, options)
        if error and scenario.kills_a_nic:
            self._require_right("on the other NICs")

        cluster.repair()
        for nic in cluster.driver.drained_nics:
            cluster.driver.restore_nic(*nic)
        self._require_right("after the repair")
        self._require_empty_stores()

    def _judge(self, error: DeviceError | None, options: dict[str, Any]) -> None:
        scenario = self._scenario
        if error is None:
            if scenario.fatal and self.strikes:
                raise _Violation("the fault struck, and no error was reported")
            return
        record = error.record
        if not self.strikes or record.status not in scenario.errors:
            raise _Violation(f"an unexpected error: {error}")
        if scenario.kills_a_nic:
            if error.dead_nics != [(options["rank"], options["nic"])]:
                raise _Violation(f"the dead NIC is not named: {error}")
        elif record.status.name not in _ELSEWHERE and record.rank != options["rank"]:
            raise _Violation(f"another rank is blamed: {error}")
        before = [memory.contents() for memory in self._memories]
        self._simulation.advance(_QUIET_CYCLES)
        if before != [memory.contents() for memory in self._memories]:
            raise _Violation("memory changed after the error had been reported")

    def _replay(self, step: str) -> DeviceError | None:
        """A run that reports no error must be right."""
        self.step, self._deadline = step, self._simulation.now + CYCLE_LIMIT
        self._workload.refill(self._rng.getrandbits(32))
        self._stream.submit(*[self._workload.work] * self._workload.times)
        try:
            self._cycles, error = self._stream.wait().cycles or 0, None
        except DeviceError as caught:
            error = caught
        self._check_time(self._simulation.now)
        if broken := [guard for each in self._memories for guard in each.broken_guards()]:
            raise _Violation(f"guard bytes were written in {broken[0]}")
        if error is None and (wrong := self._workload.first_wrong()):
            raise _Violation(f"silent corruption: {wrong}")
        return error

    def _require_right(self, step: str) -> int:
        if error := self._replay(step):
            raise _Violation(str(error))
        return self._cycles

    def _require_empty_stores(self) -> None:
        self._simulation.advance(_QUIET_CYCLES)
        occupancy = DoorbellRegisters.OCCUPANCY.address()
        for rank, device in enumerate(self._simulation.devices):
            for nic in range(self.cluster.topology.nics):
                if device.read_register(Target.NIC, nic, occupancy):
                    raise _Violation(f"requests are left in NIC {nic} of rank {rank}")

    def _check_time(self, cycle: int, _: Traffic | None = None) -> None:
        if cycle > self._deadline:
            raise _Violation(f"a hang: no end after {CYCLE_LIMIT:,} cycles")
