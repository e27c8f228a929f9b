"""Ways to damage a valid input: as bytes, as words and lines, and as a tree of JSON."""

import json
import re
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

Mutation = Callable[[Random, bytes], bytes]

MOST_BYTES = 1 << 17

_TOKEN = re.compile(rb"0x[0-9a-fA-F]+|[0-9]+|[A-Za-z_]\w*|\s+|.", re.DOTALL)
_EDGES = [0, 1, 2, 3, 4, 7, 16, 17, 64, 255, 256, 257, 2**16, 2**20, 2**31, 2**32, 216 << 30, 2**64]
_ODD_NUMBERS = [
    *("-1", "-0", "+1", "00", "010", "1.5", "1.", "1e3", "1e999", "1e-999", "nan", "NaN", "inf"),
    *("-Infinity", "0x", "0b1", "0o7", "1_0", "_", "1,000", "4K", "999999G", "\u0663", "\xb2"),
    *("9" * 30, "9" * 400, "9" * 5000, "0x" + "f" * 5000, "0." + "1" * 5000, "1979-05-27"),
]
_ODD_TEXT = [
    *"\"'\\#@*=,:;./-()[]{}<>&|%\0\t\r\n\f\x1a\x1b\x85\xa0\u2028\ufeff\u0130\u017f\u212a\U0001f600",
    *("", "/*", "*/", "//", "<!--", "&#0;", "\\ud800", "\\u0000", "\\n", "..", "{}", "[]", '""'),
    *("null", "true", "None", "x" * 5000),
]
_ODD_VALUES: list[Any] = [
    *(None, True, False, -1, 0.5, 1e300, float("nan"), 10**400, "", " ", "\0", "\ud800", "\n\n\n"),
    *([], {}, [[]], [None], [0] * 300, {"": {}}, "x" * 5000, ".", "..", "a/" * 3000),
]
_ENCODINGS = ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")


def in_bytes(random: Random, data: bytes) -> bytes:
    """Flip, overwrite, drop, repeat or cut."""
    at, size = random.randint(0, len(data)), random.choice([1, 1, 2, 4, 8, 64])
    head, piece, tail = data[:at], data[at : at + size], data[at + size :]
    flipped = bytes(byte ^ 1 << random.randrange(8) for byte in piece[:1]) + piece[1:]
    filled = bytes([random.choice([0, 0xFF])]) * len(piece)
    pieces = [flipped, flipped, filled, random.randbytes(len(piece)), b"", piece * 2]
    return head if random.random() < 0.08 else head + random.choice(pieces) + tail


def in_numbers(random: Random, data: bytes) -> bytes:
    """Most results still parse, and so reach the checks behind the parser."""
    tokens = _TOKEN.findall(data)
    if places := [at for at, token in enumerate(tokens) if token[:1].isdigit()]:
        edge = random.choice(_EDGES) - random.getrandbits(1)
        numbers = [str(random.randrange(4)), str(edge), hex(edge), random.choice(_ODD_NUMBERS)]
        tokens[random.choice(places)] = random.choice(numbers).encode()
    return b"".join(tokens)


def in_words(random: Random, data: bytes) -> bytes:
    """Put in another of its words, something odd, or a few of its tokens thousands of times."""
    tokens = _TOKEN.findall(data) or [b""]
    at, luck = random.randrange(len(tokens)), random.random()
    if luck < 0.4 and (words := [n for n, token in enumerate(tokens) if token[:1].isalpha()]):
        word = tokens[random.choice(words)]
        tokens[random.choice(words)] = random.choice([word, word, word.swapcase()])
    elif luck < 0.93:
        tokens[at] = random.choice(_ODD_TEXT).encode() + tokens[at] * random.getrandbits(1)
    else:
        run = b"".join(tokens[at : at + random.randint(1, 4)])
        tokens[at] = run * (random.choice([100, 5000, MOST_BYTES // 2]) // max(1, len(run)))
    return b"".join(tokens)


def in_lines(random: Random, data: bytes) -> bytes:
    """Drop, move or repeat a line, or save them all in another way."""
    lines = data.splitlines(keepends=True) or [b""]
    at, luck = random.randrange(len(lines)), random.random()
    if luck < 0.15:
        text = data.decode(errors="replace").replace("\n", random.choice(["\n", "\r\n", "\r"]))
        return text.encode(random.choice(_ENCODINGS), errors="replace")
    line = lines[at] if luck < 0.4 else lines.pop(at)
    if luck < 0.7:
        lines.insert(random.randint(0, len(lines)), line)
    return b"".join(lines)


def in_json(random: Random, data: bytes) -> bytes:
    """Drop a value, or put in its place an odd one, another of the document's, or a list of it."""
    try:
        top = [json.loads(data)]
        places = _places(top)
    except (ValueError, RecursionError):
        return in_words(random, data)
    holder, key = random.choice(places)
    other_holder, other_key = random.choice(places)
    other = json.loads(json.dumps(other_holder[other_key]))
    if random.random() < 0.15 and holder is not top:
        del holder[key]
    else:
        odd = random.choice(_ODD_VALUES)
        holder[key] = random.choice([odd, odd, other, [holder[key]] * random.randint(1, 2)])
    return json.dumps(top[0], indent=random.choice([None, 0])).encode()


def _places(value: Any) -> list[tuple[Any, Any]]:
    if not isinstance(value, dict | list):
        return []
    keys = value if isinstance(value, dict) else range(len(value))
    return [place for key in keys for place in [(value, key), *_places(value[key])]]


def in_npy_header(random: Random, data: bytes) -> bytes:
    """The header's length is put right, so that its text is read."""
    end = 10 + int.from_bytes(data[8:10], "little")
    header = data[10:end].rstrip()
    if random.random() < 0.3:
        types = ["'|O'", "'|V0'", "'<U0'", "'>f2'", "'<M8[s]'", "'|b1'", "'<f1'", "'2f4'", "[]"]
        types += ["[('a', '<f4')]", "('<f4', (2,))", "('<u2', 0)", "'|V2'", "'<f16'", "'T'"]
        header = re.sub(rb"'[<>|]\w+'", random.choice(types).encode(), header)
    else:
        header = random.choice([in_numbers, in_words])(random, header)
    header = header[:0xFFFE]
    body = data[end:] * (random.random() < 0.8)
    return data[:8] + (len(header) + 1).to_bytes(2, "little") + header + b"\n" + body


def in_hex(random: Random, data: bytes) -> bytes:
    """Damage the bytes that the digits stand for, mostly those of the header."""
    try:
        raw = bytes.fromhex(data.decode())
    except ValueError:
        return in_words(random, data)
    end = random.choice([16, 16, len(raw)])
    return (in_bytes(random, raw[:end]) + raw[end:]).hex("\n", -32).encode()


def in_message(random: Random, data: bytes) -> bytes:
    """JSON after its length, which is put right."""
    end = 4 + int.from_bytes(data[:4], "little")
    text = random.choice([in_json, in_numbers, in_words])(random, data[4:end])
    return len(text).to_bytes(4, "little") + text + data[end:]


TEXT: Sequence[Mutation] = (in_numbers, in_numbers, in_words, in_words, in_lines, in_bytes)
JSON: Sequence[Mutation] = (in_json,) * 5 + (*TEXT,)


def mutate(random: Random, data: bytes, mutations: Sequence[Mutation]) -> bytes:
    for _ in range(random.choice([1, 1, 1, 2, 2, 4])):
        data = random.choice(mutations)(random, data)[:MOST_BYTES]
    return data
