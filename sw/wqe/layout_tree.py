"""Reads an exported layout as a tree of named things, checking its shape on the way."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from msgengine.sw.errors import UsageError
from msgengine.sw.infile import name_of, read_file
from msgengine.sw.json_text import json_document
from msgengine.sw.names import quoted
from msgengine.sw.text import as_text

_MOST_BYTES = 4 << 20
_LONGEST_NAME = 100
_CURE = "make it with `msgengine wqe export --format json`"

# What decides the meaning of bytes, with its type.
_FACTS = {
    **dict.fromkeys(("version", "size", "magic", "value", "lsb", "width", "bits", "bytes"), int),
    **dict.fromkeys(("min", "max", "offset", "reset"), int),
    **dict.fromkeys(("byte_order", "enumeration", "check", "field", "access", "per"), str),
    **dict.fromkeys(("opcodes", "types"), list),
}
_REQUIRED = {
    "layout": ("version", "size"),
    "opcode": ("value",),
    "code": ("value",),
    "field": ("lsb", "width"),
    "register": ("offset",),
    "rule": ("check",),
}
_TYPE_NAMES = {int: "a whole number", str: "a string", list: "a list", dict: "an object"}


@dataclass(frozen=True)
class Item:
    """`parts` are keyed by kind and name, such as ("field", "length")."""

    facts: dict[str, Any]
    description: str
    parts: dict[tuple[str, str], "Item"]


def read_layout(path: str | os.PathLike[str]) -> Item:
    text = as_text(read_file(path, _MOST_BYTES))
    try:
        if text is None:
            raise UsageError("it is binary, not JSON")
        return tree(json_document(text))
    except UsageError as error:
        raise UsageError(f"{name_of(path)}: {error}; {_CURE}") from None


def tree(layout: object) -> Item:
    sections = _typed(layout, dict, "the layout")
    opcodes = _typed(sections.get("opcodes"), dict, "opcodes")
    root = _item("layout", {**sections, "opcodes": None}, "the layout")
    root.parts.update(_members("opcode", opcodes, "opcodes"))
    for kind, key in (("limit", "limits"), ("structure", "structures"), ("code", "error_codes")):
        root.parts.update(_members(kind, sections.get(key, {}), key))
    for group, kind, key in (
        ("enumeration", "code", "enumerations"),
        ("block", "register", "registers"),
    ):
        for name, members in _typed(sections.get(key, {}), dict, key).items():
            root.parts[group, name] = Item({}, "", dict(_members(kind, members, f"{key}.{name}")))
    root.parts.update(_listed("rule", sections.get("rules", []), "error", "rules"))
    return root


def _typed(value: Any, wanted: type, place: str) -> Any:
    if type(value) is not wanted:
        found = "missing" if value is None else quoted(value)
        raise UsageError(f"{place} is {found}, and must be {_TYPE_NAMES[wanted]}")
    for name in [value] if isinstance(value, str) else value if isinstance(value, dict) else ():
        if len(name) > _LONGEST_NAME or not name.isprintable():  # Changes are told by name.
            raise UsageError(f"{place} has {quoted(name)}, which is not a name")
    return value


def _members(kind: str, members: object, place: str) -> Iterator[tuple[tuple[str, str], Item]]:
    for name, member in _typed(members, dict, place).items():
        yield (kind, name), _item(kind, member, f"{place}.{name}")


def _listed(kind: str, entries: object, key: str, place: str) -> dict[tuple[str, str], Item]:
    items: dict[tuple[str, str], Item] = {}
    for index, entry in enumerate(_typed(entries, list, place)):
        here = f"{place}[{index}]"
        name = _typed(_typed(entry, dict, here).get(key), str, f"{here}.{key}")
        if (kind, name) in items:
            raise UsageError(f"{place} has {quoted(name)} twice")
        items[kind, name] = _item(kind, entry, here)
    return items


def _item(kind: str, value: object, place: str) -> Item:
    members = _typed(value, dict, place)
    facts = {}
    for fact, wanted in _FACTS.items():
        if members.get(fact) is not None or fact in _REQUIRED.get(kind, ()):
            facts[fact] = _typed(members.get(fact), wanted, f"{fact} of {place}")
            for name in facts[fact] if wanted is list else ():
                _typed(name, str, f"an entry in {fact} of {place}")
    entries = [] if kind == "field" else members.get("fields", [])
    fields = _listed("field", entries, "name", f"{place}.fields")
    return Item(facts, str(members.get("description") or ""), fields)
