"""Running a job."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from msgengine.hw.config import FULL
from msgengine.sw.debug.debugger import Debugger
from msgengine.sw.device import Simulation
from msgengine.sw.driver import DeviceError, Driver, Record, Stream
from msgengine.sw.driver.driver import DOORBELLS, SEQUENCERS
from msgengine.sw.driver.loader import WATCHDOG_LOG2
from msgengine.sw.errors import UsageError
from msgengine.sw.faults import read_fault
from msgengine.sw.firmware import Firmware
from msgengine.sw.job.compare import compare_completions, compare_memory
from msgengine.sw.job.footprint import Footprint, footprints
from msgengine.sw.job.model import Image, Job, Pair, merge
from msgengine.sw.job.reader import JobLike, load_job
from msgengine.sw.job.result import JobResult
from msgengine.sw.names import choose_name
from msgengine.sw.simulators import TopologyLike, choose_topology, find_simulator, start_simulation
from msgengine.sw.topology import Topology

DEFAULT_SIMULATOR = "verilator"


def exec_job(
    job: JobLike,
    sim: str = DEFAULT_SIMULATOR,
    *,
    topology: TopologyLike = None,
    engines: int | None = None,
    doorbell: str = "express",
    sequencer: str = "hardware",
    firmware: Firmware | None = None,
    seed: int = 0,
    faults: Sequence[str] = (),
    debugger: Debugger | None = None,
) -> JobResult:
    """Run a job on a fresh simulator, and compare the outcome with the job's expected values.

    A difference, or a failure on a device, raises nothing: it is in the result. `faults` are as
    for `Cluster.inject`.
    """
    job, sequencer = load_job(job), choose_name("sequencer", sequencer, SEQUENCERS)
    doorbell = choose_name("doorbell", doorbell, DOORBELLS)
    chosen = _topology(job, sim, topology, engines)
    injected = [
        read_fault(each, chosen) for each in ([faults] if isinstance(faults, str) else faults)
    ]
    used = footprints(job)
    kept = [
        merge([*rank.declared, *own.written]) for rank, own in zip(job.ranks, used, strict=True)
    ]
    # A collective's size is that of one buffer, and a rank has an input, an output and scratch.
    find_simulator(sim).check_job_size(chosen, max(sum(map(len, spans)) for spans in kept) // 4)

    debugger = debugger or Debugger()
    simulation = start_simulation(sim, None, None, seed, chosen, debugger.waves)
    with closing(Driver(simulation)) as driver, debugger.watch(driver):
        _load(job, driver, used)
        if doorbell == "classic":
            driver.use_classic_doorbell()
        if firmware is not None:
            driver.load_firmware(firmware)
        if sequencer == "firmware":
            driver.use_firmware_sequencer()
        stream = _enqueue(job, driver)
        for fault in injected:
            simulation.inject(fault)
        started = time.perf_counter()
        records, cycles, failure = _run(stream, simulation)
        wall_s = time.perf_counter() - started
        strikes = simulation.strikes()
        memory = [
            [Image.of(span.start, device.read_memory(span.start, len(span))) for span in spans]
            for device, spans in zip(simulation.devices, kept, strict=True)
        ]
    result = JobResult(simulation.name, seed, cycles, wall_s, records, [], chosen, job, memory)
    mismatches = [*compare_completions(job, records, failure), *compare_memory(job, result.read)]
    if mismatches and not failure and (first := mismatches[0]).addr is not None:
        in_mode = partial(exec_job, doorbell=doorbell, sequencer=sequencer, firmware=firmware)
        rerun = partial(in_mode, job, sim, topology=chosen, seed=seed, faults=faults)
        origin = debugger.explain(first.rank, first.addr, lambda again: rerun(debugger=again))
        mismatches[0] = replace(first, message=f"{first.message}\n{origin}")
    return replace(result, mismatches=mismatches, faults=strikes)


def _topology(job: Job, sim: str, given: TopologyLike, engines: int | None) -> Topology:
    engines = job.engines if engines is None else engines
    chosen = choose_topology(sim, len(job.ranks), engines, given)
    subgraphs = _most_subgraphs(job)
    needed = -(-subgraphs // FULL.contexts)
    if engines is None and given is None:
        chosen = replace(chosen, engines=min(max(chosen.engines, needed), FULL.engines))
    if needed > chosen.engines:
        raise UsageError(
            f"a rank has {subgraphs} subgraphs, but its {chosen.engines} engines run "
            f"{chosen.engines * FULL.contexts} at once"
        )
    return chosen


def _most_subgraphs(job: Job) -> int:
    return max(1, *(len(rank.subgraphs) for rank in job.ranks))


def _load(job: Job, driver: Driver, used: Sequence[Footprint]) -> None:
    topology = driver.simulation.topology
    for number, (rank, device) in enumerate(zip(job.ranks, driver.simulation.devices, strict=True)):
        chip = driver.chip(number)
        chip.hbm.span = used[number].largest_gap()  # The driver's rings keep out of the job's way.
        for qp in sorted(used[number].unconnected_qps):
            chip.route(qp, valid=0)
        for region in rank.regions.values():
            device.add_region(region)
        for image in rank.memory:
            device.write_memory(image.addr, image.read())
    for pair in job.qps:
        ends = [driver.chip(end.rank).new_qp(_nic(pair, topology), end.qp)[1] for end in pair[:2]]
        for end, peer in zip(ends, reversed(ends), strict=True):
            driver.chip(end.rank).connect(end, peer, 0)


def _enqueue(job: Job, driver: Driver) -> Stream:
    stream = driver.stream(contexts=-(-_most_subgraphs(job) // driver.simulation.topology.engines))
    subgraphs = {number: list(rank.subgraphs) for number, rank in enumerate(job.ranks)}
    watchdog_log2 = WATCHDOG_LOG2 if job.watchdog_log2 is None else job.watchdog_log2
    stream.enqueue(stream.load(subgraphs, watchdog_log2=watchdog_log2))
    return stream


def _nic(pair: Pair, topology: Topology) -> int:
    """The job's choice if it joins the two ranks. Which NIC carries a QP changes only timing."""
    if pair.nic in topology.scale_out:
        return pair.nic
    usable = topology.nics_between(pair.a.rank, pair.b.rank)
    return usable[pair.nic % len(usable)]


def _run(
    stream: Stream, simulation: Simulation
) -> tuple[list[Record], int | None, DeviceError | None]:
    try:
        completion = stream.wait()
    except DeviceError as failure:
        records = failure.records
        cycles = max(r.end_cycle for r in records) - min(r.start_cycle for r in records)
        return records, cycles if simulation.timed else None, failure
    return completion.records, completion.cycles, None
