"""Compares a rank's output with what numpy gives, bit for bit."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from msgengine.sw.elements import Array


class Difference(NamedTuple):
    """The first wrong element of a rank, and how many there are."""

    rank: int
    byte: int
    words: str
    elements: int


def compare(rank: int, output: Array, expected: Iterable[Array]) -> Difference | None:
    """`expected` comes in consecutive pieces."""
    first, wrong = None, 0
    bits, start = f"u{output.itemsize}", 0
    for wanted in expected:
        found = output[start : start + wanted.size]
        places = np.flatnonzero(found.view(bits) != wanted.view(bits))
        wrong += places.size
        if places.size and first is None:
            at = int(places[0])
            got, want = (f"{each[at]} ({each.view(bits)[at]:#x})" for each in (found, wanted))
            words = f"rank {rank}, element {start + at} is {got}, but numpy gives {want}"
            first = (start + at) * output.itemsize, words
        start += wanted.size
    return Difference(rank, *first, wrong) if first else None
