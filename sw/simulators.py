"""Finding a simulator by name, among the installed entry points."""

from dataclasses import replace
from importlib.metadata import entry_points
from os import PathLike

from msgengine.sw import processes
from msgengine.sw.checks import whole_number
from msgengine.sw.device import Simulation
from msgengine.sw.errors import ToolError, UsageError
from msgengine.sw.names import choose
from msgengine.sw.topology import MAX_RANKS, Topology
from msgengine.sw.topology_file import read_topology
from msgengine.sw.waves import Waves

GROUP = "msgengine.simulators"
DEFAULT_SIMULATOR = "native"

TopologyLike = Topology | str | PathLike[str] | None
"""A topology, the path of its file, or None for a simulator's default."""


def start_simulation(
    name: str,
    ranks: int | None,
    engines: int | None,
    seed: int,
    topology: TopologyLike = None,
    waves: Waves | None = None,
) -> Simulation:
    """On the topology that `choose_topology` gives."""
    chosen = choose_topology(name, ranks, engines, topology)
    simulator, seed = find_simulator(name), whole_number("seed", seed)
    waves = waves or (Waves.from_environment() if simulator.timed else None)
    if (job := processes.current()).count > 1:
        if waves:
            raise UsageError("waves come from one process; leave out mpiexec, as no cycle changes")
        return simulator.split(chosen, seed, job)
    return simulator.with_waves(chosen, seed, waves) if waves else simulator(chosen, seed)


def choose_topology(
    name: str,
    ranks: int | None,
    engines: int | None,
    topology: TopologyLike,
    *,
    default_ranks: int | None = None,
) -> Topology:
    """`topology`, or else that simulator's default, but for `ranks` and `engines` if given."""
    if topology is None:
        if ranks is None and default_ranks is None:
            raise UsageError("give the number of ranks, or a topology")
        ranks = whole_number("ranks", default_ranks if ranks is None else ranks, 1, MAX_RANKS)
        chosen = find_simulator(name).default_topology(ranks)
    elif isinstance(topology, Topology):
        chosen = topology if ranks is None else replace(topology, ranks=ranks)
    elif isinstance(topology, str | PathLike):
        chosen = read_topology(topology, ranks, default_ranks=default_ranks)
    else:
        raise UsageError(f"topology must be a Topology or the path of a file, not {topology!r}")
    return chosen if engines is None else replace(chosen, engines=engines)


def find_simulator(name: str) -> type[Simulation]:
    """Import only the one that is asked for."""
    installed = dict(sorted({entry.name: entry for entry in entry_points(group=GROUP)}.items()))
    entry = choose("simulator", name, installed)
    try:
        simulator = entry.load()
    except (ImportError, AttributeError) as error:
        raise ToolError(f"simulator {entry.name} does not load: {error}") from error
    if not (isinstance(simulator, type) and issubclass(simulator, Simulation)):
        raise ToolError(f"simulator {entry.name}: {entry.value} is not a Simulation")
    return simulator
