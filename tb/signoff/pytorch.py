"""PyTorch's own `distributed_test` suite on the msgengine backend, and so on the RTL.

Tests run one after another in one job of 4 ranks, and on 8 if they ask for more. A failure ends
its job, and the rest go on in a new one.
"""

import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from msgengine.sw.errors import RunError, ToolError, UsageError
from msgengine.tb.cli.program import run_program
from msgengine.tb.signoff._ranks import Ranks, failures

FAILED = "FAILED"

app = typer.Typer(add_completion=False)


def verdicts(names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """For each test: FAILED, or what `suite.run` says."""
    from msgengine.sw.torch import suite

    larger = []
    for name, verdict in _verdicts_on(4, names):
        if verdict == suite.NEEDS_MORE_RANKS:
            larger.append(name)
        else:
            yield name, verdict
    yield from _verdicts_on(8, larger)


def _verdicts_on(count: int, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    from msgengine.sw.torch import suite

    def serve(rank: int, task: str | Path) -> str | None:
        if isinstance(task, str):
            return suite.run(task, rank)
        suite.join(rank, count, task)
        return None

    suite.names()  # imports the suite once, ahead of the forks
    left = sorted(names, key=suite.leaves_the_group_unusable)
    while left:
        with tempfile.TemporaryDirectory() as folder, Ranks(count, serve, suite.leave) as ranks:
            if cause := failures(ranks.run(Path(folder))):
                raise RunError(f"the job did not start: {cause}")
            while left:
                name = left.pop(0)
                results = ranks.run(name)
                if cause := failures(results):
                    print(f"{name} failed on {count} ranks:\n{cause}", file=sys.stderr)
                    yield name, FAILED
                    break
                # A skip on any rank decides, and then any rank that used the cluster.
                yield name, min(results, key=lambda each: (each.startswith(suite.PASSED), each))


@app.command()
def check(
    test: Annotated[str, typer.Option(help="Only tests whose names match this pattern.")] = "",
    verbose: Annotated[bool, typer.Option(help="Print each test's verdict.")] = False,
) -> None:
    """Run PyTorch's tests of a backend."""
    if not (find_spec("torch") and find_spec("expecttest")):
        raise ToolError("PyTorch's tests need `pip install torch expecttest`")
    from msgengine.sw.torch import suite

    try:
        names = list(filter(re.compile(test).search, suite.names()))
    except re.error as error:
        raise UsageError(f"--test {test!r} is no regular expression: {error}") from None
    if not names:
        raise UsageError(f"no test matches {test!r}")
    found = {}
    for name, verdict in verdicts(names):
        found[name] = verdict
        if verbose:
            print(f"{name}: {verdict}", flush=True)
    for verdict, count in Counter(found.values()).most_common():
        print(f"{count:4}  {verdict}")
    if failed := [name for name, verdict in found.items() if verdict == FAILED]:
        raise RunError(f"to repeat the failures, add --test '^({'|'.join(failed)})$'")


if __name__ == "__main__":
    run_program(app)
