"""A topology's fields as the inputs of a study."""

from msgengine.sw.topology import Topology
from msgengine.tb.studies import Input, Kind

_PUBLISHED = {
    *("engines", "nics", "rack_size", "clock_ghz"),
    *("hbm_tb_per_s", "sram_tb_per_s", "line_rate_gb_per_s", "ring_read_ns"),
}


def topology_inputs(topology: Topology, *names: str) -> dict[str, Input]:
    """A field counts as published only while it has the published value."""
    default, inputs = Topology(topology.ranks), {}
    for name in names:
        value = getattr(topology, name)
        published = name in _PUBLISHED and value == getattr(default, name)
        inputs[name] = Input(value, Kind.PUBLISHED if published else Kind.ASSUMED)
    return inputs
