"""WQEs in JSON: objects of fields, hex strings, or bytes as numbers."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from msgengine.hw.abi.format import LINE_BYTES, VERSION
from msgengine.sw.errors import UsageError
from msgengine.sw.json_text import json_documents
from msgengine.sw.names import quoted
from msgengine.sw.wqe.fields import FIELDS, assemble, describe, layout_in, split, word_of
from msgengine.sw.wqe.files.limits import MOST_WQES, TOO_MANY


def read_json(text: str) -> bytes:
    documents = json_documents(text)
    if len(documents) != 1:
        return encode_entries(documents)
    document = documents[0]
    if isinstance(document, dict):
        members = {key.lower(): value for key, value in document.items()}
        if "wqes" in members and members.get("version", VERSION) not in (VERSION, str(VERSION)):
            version = quoted(members["version"])
            raise UsageError(f"the file is for format version {version}, and this is {VERSION}")
        document = members.get("wqes", [document])
    if not isinstance(document, list):
        raise UsageError(f"expected a list of WQEs, not {quoted(document)}")
    if document and isinstance(document[0], int):
        return _bytes(document)
    return encode_entries(document)


def encode_entries(entries: Sequence[object]) -> bytes:
    """Each entry is one WQE: its fields, its bytes in hex, or its bytes as numbers."""
    if len(entries) > MOST_WQES:
        raise UsageError(TOO_MANY)
    data = bytearray()
    for index, entry in enumerate(entries):
        try:
            data += _entry(entry)
        except UsageError as error:
            raise UsageError(f"WQE {index}: {error}") from None
    return bytes(data)


def _entry(entry: object) -> bytes:
    if isinstance(entry, str):
        return assemble([("raw", entry)])
    if isinstance(entry, list | bytes) and len(entry) == LINE_BYTES:
        return _bytes(entry)
    if not isinstance(entry, Mapping):
        raise UsageError(
            f"{quoted(entry)} is not an object of fields, a hex string or {LINE_BYTES} bytes"
        )
    return _reported(entry) if "fields" in entry else assemble(entry.items())


def _reported(entry: Mapping[str, Any]) -> bytes:
    """An entry as `check --json` and `vectors` write it."""
    fields = entry["fields"]
    if not isinstance(fields, Mapping) or (entry.keys() & FIELDS.keys()) - {"opcode"}:
        raise UsageError('"fields" must be an object, and hold all the fields')
    wqe = assemble({"opcode": entry.get("opcode"), **fields}.items())
    raw = assemble([("raw", entry["raw"])]) if "raw" in entry else wqe
    if word_of(raw) & ~layout_in(word_of(raw)).reserved_mask != word_of(wqe):
        raise UsageError('"raw" and "fields" disagree; remove one')
    return raw


def _bytes(numbers: Sequence[Any]) -> bytes:
    for position, number in enumerate(numbers):
        if type(number) is not int or not 0 <= number <= 255:
            raise UsageError(f"byte {position} is {quoted(number)}; it must be 0 to 255")
    return bytes(numbers)


def write_json(data: bytes) -> str:
    rows = ",\n".join(f"  {json.dumps(describe(wqe))}" for wqe in split(data))
    return f'{{"version": {VERSION}, "wqes": [\n{rows}\n]}}\n'
