"""`msgengine verify`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from msgengine.sw.errors import RunError


def verify(
    job: Annotated[
        Path, Argument(metavar="JOB|FILE.xml", help="A job's folder, or an MSCCL schedule.")
    ],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Prove that a job has no deadlock, race, stray access or wrong result, in any order."""
    import msgengine

    verdict = msgengine.verify(job)
    print(json.dumps(verdict.as_json(), indent=2) if as_json else verdict)
    if not verdict.ok:
        raise Exit(RunError.exit_status)
