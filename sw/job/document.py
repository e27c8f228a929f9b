"""A JSON document, read so that every complaint names its place."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from msgengine.sw.checks import whole_number
from msgengine.sw.errors import UsageError
from msgengine.sw.infile import read_file
from msgengine.sw.json_text import json_document
from msgengine.sw.names import quoted, suggestion
from msgengine.sw.sizes import parse_size

T = TypeVar("T")

_MOST_BYTES = 32 << 20


@dataclass(frozen=True)
class Node:
    """A value of a document, and the way to it."""

    value: Any
    source: str
    path: str = ""

    def refuse(self, cause: str) -> NoReturn:
        raise UsageError(": ".join(filter(None, (self.source, self.path, cause)))) from None

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put this place in front of any UsageError."""
        try:
            yield
        except UsageError as error:
            self.refuse(str(error))

    def members(self, *required: str, optional: tuple[str, ...] = ()) -> dict[str, "Node"]:
        """An object's members, by their keys in lower case. A null counts as left out."""
        if not isinstance(self.value, Mapping):
            self.refuse(f"expected an object, not {self._shown}")
        known, found = (*required, *optional), {}
        for written, value in self.value.items():
            key = str(written).strip().lower()
            if key not in known:
                self.refuse(f"unknown key {quoted(written)}; {suggestion(key, known)}")
            if key in found:
                self.refuse(f"the key {key!r} appears twice")
            found[key] = Node(value, self.source, f"{self.path}.{key}".lstrip("."))
        found = {key: node for key, node in found.items() if node.value is not None}
        if missing := [key for key in required if key not in found]:
            self.refuse(f"the key {missing[0]!r} is missing")
        return found

    def items(self, least: int = 0, most: int | None = None) -> list["Node"]:
        if not isinstance(self.value, list | tuple):
            self.refuse(f"expected a list, not {self._shown}")
        with self.blamed():
            whole_number("the number of entries", len(self.value), least, most)
        return [Node(each, self.source, f"{self.path}[{n}]") for n, each in enumerate(self.value)]

    def number(self, least: int = 0, most: int | None = None) -> int:
        """JSON has no hexadecimal, so text such as "0x1000" or "4K" is a number too."""
        value = self.value
        if isinstance(value, str):
            value = _parse_number(value)
        elif isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            value = int(value)
        if isinstance(value, bool) or not hasattr(value, "__index__"):
            self.refuse(f'expected a whole number such as 4096 or "0x1000", not {self._shown}')
        with self.blamed():
            return whole_number("it", value, least, most)

    def flag(self) -> bool:
        if self.value not in (True, False):
            self.refuse(f"expected true or false, not {self._shown}")
        return bool(self.value)

    def parsed(self, parse: Callable[[Any], T]) -> T:
        with self.blamed():
            return parse(self.value)

    @property
    def _shown(self) -> str:
        if isinstance(self.value, Mapping | list | tuple):
            return "an object" if isinstance(self.value, Mapping) else "a list"
        return quoted(self.value)


def read_document(path: Path) -> Node:
    """UTF-8, -16 or -32, with or without a BOM. Strictly so, since it holds files' names."""
    top, data = Node(None, str(path)), read_file(path, _MOST_BYTES)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        top.refuse(f"byte {error.start} is not {error.encoding}; save it as UTF-8")
    with top.blamed():
        return Node(json_document(text), top.source)


def _parse_number(text: str) -> int | None:
    """A leading zero may be meant as hexadecimal, octal or decimal, so it is none of them."""
    if len(text) <= 64 and not re.match(r"\s*0\d", text):
        with suppress(ValueError):
            return int(text, 0)
        with suppress(UsageError):
            return parse_size(text)
    return None
