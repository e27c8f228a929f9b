"""One input through one reader, within limits of time and memory."""

import resource
import signal
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random

from msgengine.sw.errors import Error
from msgengine.tb.fuzz.mutations import TEXT, Mutation, mutate

MOST_SECONDS = 5
"""Of processor time."""
MOST_NEW_BYTES = 1 << 30
MOST_MESSAGE_LINES = 3
MOST_MESSAGE_CHARACTERS = 700

_MAPPED_PAGES = Path("/proc/self/statm")


@dataclass(frozen=True)
class Reader:
    """`read` takes a file, and asserts what must hold of the value, such as a round trip."""

    read: Callable[[Path], object]
    samples: Callable[[Path], Sequence[bytes]]
    """Valid inputs. It is given the file's folder, where it may put other files."""
    file: str = "option"
    mutations: Sequence[Mutation] = TEXT
    place: str | None = None
    """A word that each refusal holds. By default it is the file's folder."""


@dataclass(frozen=True)
class Verdict:
    accepted: bool
    fault: str | None = None


class _OutOfTime(BaseException):
    """No Exception, which a reader might catch."""


class Fuzzer:
    """Input `number` follows from the reader's name, the seed and that number alone."""

    def __init__(self, name: str, reader: Reader, folder: Path, seed: int) -> None:
        self.path = folder / reader.file
        self.samples = reader.samples(folder)
        self._name, self._reader, self._seed = name, reader, seed

    def input(self, number: int) -> bytes:
        random = Random(f"{self._name} {self._seed} {number}")
        return mutate(random, random.choice(self.samples), self._reader.mutations)

    def attempt(self, data: bytes) -> Verdict:
        self.path.unlink(missing_ok=True)  # An earlier input may still be mapped.
        self.path.write_bytes(data)
        try:
            with _limits(), warnings.catch_warnings(action="error"):
                self._reader.read(self.path)
        except Error as error:
            return Verdict(False, self._fault_in(str(error)))
        except (Exception, _OutOfTime) as error:
            *_, frame = (
                each
                for each in traceback.extract_tb(error.__traceback__)
                if "msgengine" in each.filename and each.name != "_out_of_time"
            )
            what = f"{type(error).__name__}: {error!s:.100}"
            return Verdict(False, f"{Path(frame.filename).name}:{frame.lineno}: {what!a}")
        return Verdict(True)

    def _fault_in(self, message: str) -> str | None:
        place = str(self.path.parent) if self._reader.place is None else self._reader.place
        short = message.replace(str(self.path.parent), "")
        if place not in message:
            return f"the message names no place: {short!a:.150}"
        if len(short) > MOST_MESSAGE_CHARACTERS or short.count("\n") >= MOST_MESSAGE_LINES:
            return f"the message is too long: {short!a:.150}"
        if not short.replace("\n", "").isprintable():
            return f"the message is not printable: {short!a:.150}"
        return None


def _out_of_time(*_: object) -> None:
    raise _OutOfTime(f"over {MOST_SECONDS} s")


@contextmanager
def _limits() -> Iterator[None]:
    """Memory is limited only where the system says how much is mapped already, as Linux does."""
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    if _MAPPED_PAGES.exists() and soft == resource.RLIM_INFINITY:
        mapped = int(_MAPPED_PAGES.read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + MOST_NEW_BYTES, hard))
    handler = signal.signal(signal.SIGPROF, _out_of_time)
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
