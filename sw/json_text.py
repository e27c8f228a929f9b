"""JSON as people write it: with comments, and with a comma after the last entry."""

import json
import re
from typing import Any

from msgengine.sw.errors import UsageError
from msgengine.sw.names import quoted
from msgengine.sw.text import LineError, line_at, without_comments

_SPACE = re.compile(r"\s*")
# A string matches to its end or the line's, so no input makes the search start over.
_LAST_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|,(?=\s*+[\]}])', re.DOTALL)


def json_document(text: str) -> Any:
    """The one value in `text`."""
    found = _values(text)
    if not found:
        raise UsageError("it is empty")
    if len(found) > 1:
        line = line_at(without_comments(text), found[1][0])
        raise LineError(line, "a second JSON value starts here; keep only one")
    return found[0][1]


def json_documents(text: str) -> list[Any]:
    """Any number of values, as in JSON Lines."""
    return [value for _, value in _values(text)]


def _values(text: str) -> list[tuple[int, Any]]:
    text = _LAST_COMMA.sub(lambda match: match[1] or " ", without_comments(text)).rstrip()
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    found, end = [], 0
    try:
        while end < len(text):
            space = _SPACE.match(text, end)
            start = space.end() if space else end
            value, end = decoder.raw_decode(text, start)
            found.append((start, value))
    except json.JSONDecodeError as error:
        cause = "it is cut short" if error.pos >= len(text) else error.msg.removesuffix(" at")
        raise LineError(error.lineno, f"bad JSON at column {error.colno}: {cause}") from None
    except RecursionError:
        raise UsageError("the JSON nests too deeply") from None
    except ValueError:
        raise UsageError("the JSON holds a number of thousands of digits") from None
    return found


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members: dict[str, object] = {}
    for key, value in pairs:
        if key in members:
            raise UsageError(f"an object has {quoted(key)} twice: {quoted(pairs)}")
        members[key] = value
    return members
