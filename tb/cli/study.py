"""`msgengine study`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from msgengine.sw.errors import UsageError


def study(
    name: Annotated[
        str | None, Argument(metavar="NAME", help="Leave it out for a list of the studies.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw its sweeps, as .png, .svg or .pdf.")
    ] = None,
    scale: Annotated[
        float | None,
        Option(metavar="X", help="For dlrm: the share of the published sizes, up to 1."),
    ] = None,
) -> None:
    """Run an experiment, and print its figures and the inputs that they rest on."""
    from msgengine.sw.plot import check_plot_file, write_plot
    from msgengine.tb.studies import find_study, run_study, summaries

    if name is None:
        known = summaries()
        if plot or scale is not None:
            raise UsageError(f"name the study to {'plot' if plot else 'scale'}: {', '.join(known)}")
        width = max(map(len, known))
        rows = [f"{each:<{width}}  {summary}" for each, summary in known.items()]
        print(json.dumps(known, indent=2) if as_json else "\n".join(rows))
        return
    name = find_study(name)
    if plot:
        check_plot_file(plot)
    found = run_study(name, **({} if scale is None else {"scale": scale}))
    print(json.dumps(found.as_json(name), indent=2) if as_json else found.as_text(name))
    if plot:
        write_plot(plot, found.charts)
