"""Random programs. `make regress` draws new ones for each seed."""

from dataclasses import replace

from msgengine.tb.programs.rounds import run_round
from msgengine.tb.programs.shape import Shape
from msgengine.tb.testkit import HostRun, host_case


@host_case(each=["express", "classic"])
def random_programs(run: HostRun, doorbell: str) -> None:
    """Race-free programs under stalls keep their order, and match the reference."""
    seed = run.random.getrandbits(32)
    shape = replace(Shape.draw(seed).small(run.size(3, icarus=2)), doorbell=doorbell)
    tally = run_round(shape, run.sim, seed, run.size(2_000, icarus=40))
    run.report("wqes", tally["WQEs",])
