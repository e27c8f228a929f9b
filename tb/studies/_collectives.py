"""Timed, checked runs of collectives, for the studies."""

from collections.abc import Iterable

from msgengine.sw import run
from msgengine.sw.errors import RunError
from msgengine.sw.report import Report
from msgengine.sw.request import Request
from msgengine.sw.topology import Topology
from msgengine.tb.studies import Input, Kind
from msgengine.tb.studies._inputs import topology_inputs

SIM = "native"
DTYPE = "bfloat16"


def request_for(
    collective: str,
    ranks: int,
    size: int,
    algorithm: str = "auto",
    in_place: bool = False,
    dtype: str = DTYPE,
) -> Request:
    """On the default topology."""
    return Request(
        collective,
        ranks,
        str(size),
        dtype=dtype,
        op="sum",
        in_place=in_place,
        algorithm=algorithm,
        sim=SIM,
        inputs=[],
        output=None,
        engines=None,
        seed=0,
    )


def measure(
    collective: str, ranks: int, size: int, algorithm: str = "auto", in_place: bool = False
) -> Report:
    """What `msgengine run` reports. A wrong result raises RunError."""
    return checked(run.run(request_for(collective, ranks, size, algorithm, in_place)))


def checked(report: Report) -> Report:
    """The time of a wrong result means nothing."""
    if report.first_wrong:
        raise RunError(f"{report.program}: {report.first_wrong}")
    return report


def network_inputs(ranks: int, more: Iterable[str] = ()) -> dict[str, Input]:
    chip = ("engines", "nics", "scale_out_nics", "clock_ghz", "hbm_tb_per_s", "hbm_latency_ns")
    link = ("line_rate_gb_per_s", "packet_payload_bytes", "packet_overhead_bytes")
    inputs = topology_inputs(Topology(ranks), *chip, *link, "nic_pipeline_ns", "path_ns", *more)
    return {**inputs, "dtype": Input(DTYPE, Kind.ASSUMED)}
