"""The settings of a job's cluster."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgengine.sw.checks import whole_number
from msgengine.sw.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class Options:
    """The `pg_options` of a process group. One left out is read from MSGENGINE_<ITS NAME>.

    Only `algorithm` may differ between the groups of one cluster.
    """

    sim: str | None = None
    topology: str | os.PathLike[str] | None = None
    engines: int | str | None = None
    algorithm: str | os.PathLike[str] | None = None


def settings_of(options: Options, ranks: int) -> dict[str, Any]:
    """What the hub starts its cluster with."""
    given = {
        name: os.environ.get(f"MSGENGINE_{name.upper()}", "").strip() if value is None else value
        for name, value in vars(options).items()
    }
    engines = given["engines"]
    if isinstance(engines, str) and re.fullmatch("[0-9]{1,18}", engines):
        engines = int(engines)
    return {
        "ranks": ranks,
        "sim": str(given["sim"] or "native"),
        "topology": str(Path(given["topology"]).absolute()) if given["topology"] else None,
        "engines": None if engines == "" else whole_number("engines", engines),
        "algorithm": str(given["algorithm"] or "auto"),
    }


def algorithm_of(options: Options, settings: dict[str, Any]) -> str:
    """For one more group of the cluster that has these settings."""
    wanted = settings_of(options, settings["ranks"])
    for name in ("sim", "topology", "engines"):
        if getattr(options, name) is not None and wanted[name] != settings[name]:
            raise UsageError(
                f"this group asks for {name} {wanted[name]}, but the job's cluster is running "
                f"with {settings[name] or 'the default'}; give it to the first group"
            )
    return str(options.algorithm or settings["algorithm"])
