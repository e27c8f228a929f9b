"""Gives each reader damaged inputs. docs/random-testing.md says what it must do with them."""

import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from msgengine.sw.errors import RunError
from msgengine.sw.names import choose_name, counted
from msgengine.sw.outfile import check_output_file, write_file
from msgengine.tb.cli.program import run_program
from msgengine.tb.fuzz.attempt import Fuzzer
from msgengine.tb.fuzz.readers import READERS
from msgengine.tb.progress import track

INPUTS = 3_000
_COMMAND = "python -m msgengine.tb.signoff.fuzz"
_MOST_SHOWN = 5

app = typer.Typer(add_completion=False)


@app.command(help=__doc__)
def fuzz(
    reader: Annotated[
        list[str] | None, Option(metavar="NAME", help="Repeat it for more.", show_default="all")
    ] = None,
    inputs: Annotated[int, Option(min=1, metavar="N", help="For each reader.")] = INPUTS,
    seed: Annotated[int, Option(metavar="N", help="Of the damage.")] = 1,
    first: Annotated[int, Option(metavar="N", help="The number of the first input.")] = 0,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="For the last input that showed a fault.")
    ] = None,
) -> None:
    names = [choose_name("reader", name, READERS) for name in reader or READERS]
    if save:
        check_output_file(save)
    counts = {name: _fuzz(name, seed, range(first, first + inputs), save) for name in names}
    counts["all"] = sum(counts.values(), Counter[str]())
    columns = ("accepted", "refused", "faults")
    print(f"{f'seed {seed}':14}" + "".join(f"{column:>10}" for column in columns))
    for name, count in counts.items():
        print(f"{name:14}" + "".join(f"{count[column]:10,}" for column in columns))
    print(f"{time.process_time():.0f} processor seconds")
    if faults := counts["all"]["faults"]:
        raise RunError(f"{counted(faults, 'input')} showed a fault")


def _fuzz(name: str, seed: int, numbers: range, save: Path | None) -> Counter[str]:
    count, shown = Counter[str](), set[str]()
    with tempfile.TemporaryDirectory() as folder:
        fuzzer = Fuzzer(name, READERS[name], Path(folder), seed)
        for number in track(numbers, name):
            data = fuzzer.input(number)
            verdict = fuzzer.attempt(data)
            count["faults" if verdict.fault else "accepted" if verdict.accepted else "refused"] += 1
            if verdict.fault and verdict.fault[:50] not in shown and len(shown) < _MOST_SHOWN:
                shown.add(verdict.fault[:50])
                print(f"FAILED {name}: {verdict.fault}")
                print(f"  repeat: {_COMMAND} --reader {name} --seed {seed}", end=" ")
                print(f"--first {number} --inputs 1")
            if verdict.fault and save:
                write_file(save, data)
    return count


if __name__ == "__main__":
    run_program(app)
