"""Finding a simulator by name, among the installed entry points."""

from dataclasses import replace
from importlib.metadata import entry_points

from msgengine.sw.checks import whole_number
from msgengine.sw.device import Simulation
from msgengine.sw.errors import ToolError
from msgengine.sw.names import choose

GROUP = "msgengine.simulators"
DEFAULT_SIMULATOR = "verilator"


def start_simulation(name: str, ranks: int, engines: int | None, seed: int) -> Simulation:
    """On that simulator's default topology, but for `engines` if it is given."""
    simulator = _find(name)
    topology = simulator.default_topology(ranks)
    if engines is not None:
        topology = replace(topology, engines=engines)
    return simulator(topology, whole_number("seed", seed))


def _find(name: str) -> type[Simulation]:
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
