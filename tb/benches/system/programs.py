"""Random programs. `make regress` draws new ones for each seed."""

from dataclasses import replace

from msgengine.tb.programs.rounds import run_round
from msgengine.tb.programs.shape import Shape
from msgengine.tb.testkit import HostRun, host_case

_MODES = {
    "express": ("express", "hardware"),
    "classic": ("classic", "hardware"),
    "firmware": ("express", "firmware"),
}


@host_case(each=_MODES)
def random_programs(run: HostRun, modes: tuple[str, str]) -> None:
    """Race-free programs under stalls keep their order, and match the reference."""
    seed = run.random.getrandbits(32)
    shape = Shape.draw(seed).small(run.size(3, icarus=2))
    shape = replace(shape, doorbell=modes[0], sequencer=modes[1])
    tally = run_round(shape, run.sim, seed, run.size(1_000, icarus=30))
    run.report("wqes", tally["WQEs",])
