"""`msgengine exec`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from msgengine.tb.cli.debugging import with_debugging
from msgengine.tb.cli.run import Doorbell, Faults, Sequencer

if TYPE_CHECKING:
    from msgengine.sw.debug.debugger import Debugger


@with_debugging
def exec_(
    job: Annotated[Path, Argument(metavar="JOB", help="A job's folder, or its job.json.")],
    sim: Annotated[
        str, Option(metavar="NAME", help="verilator, icarus or native for RTL; reference for none.")
    ] = "verilator",
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Write the final memory here.")
    ] = None,
    topology: Annotated[
        Path | None,
        Option(metavar="FILE.toml", help="Racks and timing.", show_default="the simulator's"),
    ] = None,
    engines: Annotated[
        int | None, Option(metavar="N", help="Engines a rank.", show_default="the job's")
    ] = None,
    doorbell: Doorbell = "express",
    sequencer: Sequencer = "hardware",
    firmware: Annotated[
        Path | None,
        Option(metavar="FILE.hex", help="The image that CALLs use.", show_default="the shipped"),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="For the reference's order.")] = 0,
    faults: Faults = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    *,
    debugger: "Debugger",
) -> None:
    """Run a job, whoever wrote its bytes, and compare with its expected values."""
    from msgengine.sw.firmware import Firmware
    from msgengine.sw.job.execute import exec_job
    from msgengine.sw.outfile import check_output_folder

    if output:
        check_output_folder(output)
    result = exec_job(
        job,
        sim,
        topology=topology,
        engines=engines,
        doorbell=doorbell,
        sequencer=sequencer,
        firmware=Firmware.load(firmware) if firmware else None,
        seed=seed,
        faults=faults or (),
        debugger=debugger,
    )
    if output:
        result.write(output)
    print(json.dumps(result.as_json() | debugger.as_json(), indent=2) if as_json else result)
    result.check()
