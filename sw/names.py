"""Looking up what a user named, however they spelled it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import TypeVar

from msgengine.sw.errors import UsageError

T = TypeVar("T")

_MOST_OFFERED = 30


def _bare(name: str) -> str:
    return re.sub(r"[-_\s]", "", name).lower()


def quoted(value: object) -> str:
    """A piece of the user's input, short and printable enough for a message."""
    try:
        text = repr(value)
    except ValueError:  # Python refuses to write these out.
        return "a number of thousands of digits"
    return text if len(text) <= 40 else f"{text[:36]}..."


def choose(
    what: str, name: object, choices: Mapping[str, T], aliases: Mapping[str, str] | None = None
) -> T:
    """The choice called `name`, ignoring letter case, hyphens and underscores."""
    spellings = {_bare(known): known for known in choices}
    spellings |= {_bare(alias): known for alias, known in (aliases or {}).items()}
    if not isinstance(name, str) or _bare(name) not in spellings:
        raise UsageError(f"unknown {what} {quoted(name)}; choose from {_offer(name, choices)}")
    return choices[spellings[_bare(name)]]


def choose_name(
    what: str, name: object, names: Iterable[str], aliases: Mapping[str, str] | None = None
) -> str:
    """As `choose`, where all that is wanted is the proper spelling."""
    return choose(what, name, {known: known for known in names}, aliases)


def _offer(name: object, choices: Mapping[str, object]) -> str:
    if len(choices) <= _MOST_OFFERED:
        return ", ".join(choices)
    nearest = get_close_matches(quoted(name).upper(), choices, n=5, cutoff=0)
    return f"{', '.join(nearest)} and {len(choices) - len(nearest)} more"


def suggestion(name: str, known: Sequence[str]) -> str:
    """The cure for an unknown `name`: the known one that is close to it, or else all of them."""
    close = get_close_matches(name[:40].lower(), known, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
