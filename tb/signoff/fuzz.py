"""Gives each reader damaged inputs. docs/random-testing.md says what it must do with them."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from msgengine.tb.fuzz.attempt import Fuzzer
from msgengine.tb.fuzz.readers import READERS
from msgengine.tb.progress import track

INPUTS = 3_000
_COMMAND = "python -m msgengine.tb.signoff.fuzz"
_MOST_SHOWN = 5


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog=_COMMAND, description=__doc__)
    parser.add_argument("--reader", action="append", choices=READERS, help="by default, all")
    parser.add_argument("--inputs", type=int, default=INPUTS, help="for each reader")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the number of the first input")
    parser.add_argument("--save", type=Path, help="a file for the last input that showed a fault")
    options = parser.parse_args(arguments)
    if options.inputs < 1:
        parser.error("--inputs must be at least 1")
    if options.save and (options.save.is_dir() or not options.save.parent.is_dir()):
        parser.error("--save needs the name of a file in a folder that exists")

    numbers = range(options.first, options.first + options.inputs)
    counts = {
        name: _fuzz(name, options.seed, numbers, options.save) for name in options.reader or READERS
    }
    counts["all"] = sum(counts.values(), Counter[str]())
    columns = ("accepted", "refused", "faults")
    print(f"{f'seed {options.seed}':14}" + "".join(f"{column:>10}" for column in columns))
    for name, count in counts.items():
        print(f"{name:14}" + "".join(f"{count[column]:10,}" for column in columns))
    print(f"{time.process_time():.0f} processor seconds")
    return int(bool(counts["all"]["faults"]))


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
                save.write_bytes(data)
    return count


if __name__ == "__main__":
    sys.exit(main())
