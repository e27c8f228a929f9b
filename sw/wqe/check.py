"""Sends WQEs through a decoder, and explains what it made of them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import INDEX_BITS
from msgengine.sw.wqe.fields import split, word_of
from msgengine.sw.wqe.hints import file_hints, hints
from msgengine.sw.wqe.intent import differences, pair_up
from msgengine.sw.wqe.rejections import rejection
from msgengine.sw.wqe.report import CheckedWqe, CheckReport

_LAST_INDEX = (1 << INDEX_BITS) - 1  # from here, every wqe_sync is in reach


class Reading(NamedTuple):
    """A decoder's verdict, and the fields of the opcode that it found."""

    status: Status
    fields: dict[str, int]


class Decoder(Protocol):
    name: str

    def read(self, wqes: Sequence[tuple[int, int]]) -> list[Reading]:
        """Decode each WQE, given as a number and its index in a subgraph."""


def check(data: bytes, decoder: Decoder, expected: bytes | None, subgraph: bool) -> CheckReport:
    """Verdicts and fields come from `decoder`. The wording and the hints are made here."""
    wqes = split(data)
    asked = [(word_of(wqe), at if subgraph else _LAST_INDEX) for at, wqe in enumerate(wqes)]
    intents, count_mismatch = pair_up(wqes, split(expected)) if expected else ({}, None)
    checked = []
    for index, (status, fields) in enumerate(decoder.read(asked)):
        word = asked[index][0]
        checked.append(
            CheckedWqe(
                index,
                wqes[index],
                status,
                fields,
                rejection(status, word, fields, index),
                differences(word, fields, intents[index], index) if index in intents else [],
                hints(status, word, fields, index),
            )
        )
    compared = expected is not None
    return CheckReport(decoder.name, subgraph, compared, checked, count_mismatch, file_hints(data))
