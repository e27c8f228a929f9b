"""The readers of WQE files: as tools write them, as people save them, and damaged."""

import json
import shutil
import subprocess
from random import Random

import pytest

from msgengine import UsageError, wqe
from msgengine.tb.reference.random_wqes import near_legal_wqe

NOP = bytes.fromhex("0101").ljust(64, b"\0")
# Its value is "#/*|//*/" in a dump's text column, where that starts no comment.
SET = bytes.fromhex("3001 0100 0200 0000 0000 0000 0001 0000 4833 2211 0200 0000")
SET = (SET + b"#/*|//*/").ljust(64, b"\0")
DATA = NOP + SET + NOP
FORMATS = ["listing", "json", "xxd", "hexdump", "readmemh", "hex", "c"]


def numbers(data, size=1, style="{:#x}"):
    words = (int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size))
    return [style.format(word) for word in words]


def listed(data, size=1):
    return ", ".join(numbers(data, size))


@pytest.fixture
def read(tmp_path):
    def read(content, format=None, name="wqes.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return wqe.read(tmp_path / name, format)

    return read


@pytest.mark.parametrize("format", FORMATS)
def test_any_bytes_come_back(read, format):
    rng = Random(1)
    data = b"".join(near_legal_wqe(rng)[0].to_bytes(64, "little") for _ in range(300))
    data += rng.randbytes(64) + bytes(64) + b"\x20\x01" + rng.randbytes(62) + b"\xff" * 64
    text = wqe.render(data, format)
    assert read(text) == read(text, format) == read(data) == data


def test_binary_is_never_taken_for_text(read):
    rng = Random(1)
    odd = [bytes(64), b"\xff" * 64, b"\xff\xfe" + bytes(62), b"\xef\xbb\xbf" + bytes(61)]
    for data in [*odd, *(rng.randbytes(64) for _ in range(200))]:
        assert read(data) == data


@pytest.mark.parametrize(
    "command",
    [
        *("xxd", "xxd -u", "xxd -a -c8", "xxd -g1", "xxd -g4", "xxd -e", "xxd -e -g8", "xxd -c64"),
        *("xxd -p", "xxd -i", "xxd -i wqes.bin", "xxd -o 4096", "hexdump -C", "hexdump -Cv"),
        "od -Ax -tx1z",
    ],
)
def test_real_tools(read, tmp_path, command):
    if not shutil.which(command.split()[0]):
        pytest.skip("the tool is not installed")
    (tmp_path / "wqes.bin").write_bytes(DATA)
    dump = subprocess.check_output(command.split(), input=DATA, cwd=tmp_path)
    assert read(dump) == DATA


HEXDUMP = """\
00000000  01 01 00 00 00 00 00 00  00 00 00 00 00 00 00 00  |................|
00000010  00 00 00 00 00 00 00 00  00 00 00 00 00 00 00 00  |................|
*
00000040
"""
LISTED_SET = "add=1 addr=0x211223348 value=0x2f2a2f2f7c2a2f23 fence=1 wqe_sync=2"
SPELLED_SET = "Add, ADDR = 0X2_1122_3348,value=0x2f2a2f2f7c2a2f23 fence=TRUE\twqe_sync=2,"


@pytest.mark.parametrize(
    "text",
    [
        f"NOP\nSET {LISTED_SET}\nNOP",
        f"7: nop // it's \"first\n/* two\nlines */ Set {SPELLED_SET}\nRAW {NOP.hex(' ')}",
        f"{{{listed(DATA)}}};",
        f"#include <stdint.h>\nstatic const uint8_t w[3 * 64] = {{ // set\n{listed(DATA)},}};",
        f"uint8_t w[3][64] = {{{{{listed(NOP)}}}, {{{listed(SET)}}}, {{{listed(NOP)}}}}};",
        f"uint64_t w[] = {{{', '.join(numbers(DATA, 8, '{:#018x}ULL'))}}};",
        f"const W: [u32; 48] = [{listed(DATA, 4)}];",
        f"let w = vec![{', '.join(numbers(DATA, 1, '{:#04x}_u8'))}];",
        f"{{{', '.join(numbers(DATA, 1, '{}'))}}}",
        "@10\n" + " ".join(numbers(DATA, 1, "{:02x}")),
        "@0 " + "\n".join(numbers(DATA, 4, "{:09_x}")),
        "".join(f"@{at:x} {word}\n" for at, word in enumerate(numbers(DATA, 8, "{:016x}"))),
        DATA.hex(),
        json.dumps(list(DATA)),
        json.dumps([list(NOP), SET.hex(), {"Opcode": 1, "sync": False}]),
        f'{{"opcode": "nop"}}\n{{"raw": "{SET.hex()}"}}\n{{"opcode": "0x01"}}\n',
    ],
    ids=lambda text: text[:24],
)
def test_spellings(read, text):
    assert read(text) == DATA


def test_literal_texts(read):
    assert read(HEXDUMP) == NOP
    assert wqe.render(DATA).splitlines()[2:] == ["0: NOP", f"1: SET       {LISTED_SET}", "2: NOP"]
    assert wqe.render(NOP, "readmemh").splitlines()[-1] == "0" * 124 + "0101"
    assert read("0" * 124 + "0101", name="wqes.MEM") == NOP


@pytest.mark.parametrize(("dtype", "bits"), [("float16", 0x3E800000), ("float64", 0x3FD << 52)])
def test_scale_as_a_number(dtype, bits):
    listing = wqe.encode(f"REDUCE scale=0.25 dtype={dtype}")
    assert listing == wqe.encode([{"opcode": "REDUCE", "scale": 0.25, "dtype": dtype}])
    assert listing[48:56] == bits.to_bytes(8, "little")


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "upper": str.upper,
    "lower": str.lower,
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\t\n"),
    "indented": lambda text: "  " + text.replace("\n", " \n  "),
    "no last newline": str.rstrip,
    "# lines": lambda text: "# a = {1}, @0\n" + text.replace("\n", "\n# 01 01\n"),
    "// lines": lambda text: "// it's \"odd /*\n" + text.replace("\n", "\n// 0x01,\n"),
    "/* lines */": lambda text: "/* a\n * 00000000: 0101\n */\n" + text + "/* end */",
    "line ends": lambda text: text.replace("\n", "  // 01\n"),
    "latin-1": lambda text: ("# caf\xe9\n" + text).encode("latin-1"),
    "utf-8": lambda text: "# 队列\n" * 200 + text,
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("format", FORMATS)
def test_as_people_save_it(read, format, saved_as):
    assert read(SAVED_AS[saved_as](wqe.render(DATA, format))) == DATA


@pytest.mark.parametrize("format", FORMATS)
def test_damage_gives_wqes_or_a_message(format):
    rng, text = Random(1), wqe.render(DATA, format)
    for _ in range(400):
        at = rng.randrange(len(text))
        inserted = rng.choice(["", *'0aFx_@*#/,:=[]{}"-. \n\0\u0663\xb2'])
        try:
            data = wqe.encode(text[:at] + inserted + text[at + rng.choice([0, 1, 9, 999]) :])
        except UsageError as error:
            assert str(error).startswith("the text: ")
        else:
            assert data and len(data) % 64 == 0


@pytest.mark.parametrize("format", ["json", "c"])
def test_a_format_with_an_end_is_never_read_short(format):
    text = wqe.render(DATA, format).rstrip(";\n")
    for length in range(len(text)):
        with pytest.raises(UsageError):
            wqe.encode(text[:length])


XXD = wqe.render(DATA, "xxd").splitlines(keepends=True)
WORD = NOP[::-1].hex()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("\ufeff\r\n# nothing\n", "it is empty"),
        ("[]", "it is empty"),
        (DATA[:-5], "187 bytes are not a multiple of 64: WQE 2, at byte 128, has only 59"),
        (NOP + b"\n", "The extra is a line end"),
        (NOP[:8] + b"\r\n" + NOP[9:], "binary mode"),
        (NOP[:56] * 3, "every 56 bytes"),
        (b"\3\0\0\0" + DATA, "start at byte 4"),
        ("hello world", "line 1: 'hello world' starts no known format"),
        ("NOP\nSEDN qp=1", "line 2: unknown opcode 'SEDN'"),
        ("SEDN qp=1", "line 1: unknown opcode 'SEDN'"),
        ("SEND lenght=1", "line 1: SEND has no field 'lenght'; did you mean length?"),
        ("REDUCE length=4", "did you mean count?"),
        ("SEND qp=1 QP=2", "'qp' is given twice"),
        ("SEND qp=", "expected field=value at 'qp='"),
        ("SEND qp", "expected field=value at 'qp'"),
        ("SEND qp=010", "without leading zeros"),
        ("SEND qp=1,000", "qp is '1,000'"),
        ("SEND qp=65536", "its 16 bits hold 0 to 65535"),
        ("SET value=-1", "two's complement is 0xffffffffffffffff"),
        ("REDUCE scale=1e99", "beyond a binary32"),
        ("SEND reserved=64", "SEND does not reserve bit 64"),
        ("version 2\nNOP", "line 1: the listing is for format version '2'"),
        ("NOP\n/* NOP", "line 2: this /* comment never ends"),
        ("".join(XXD[:-1]), "line 11: 176 bytes are not a multiple of 64"),
        ("".join(XXD[:2] + XXD[6:]), "line 3: the offset is 0x60, but the bytes before it end"),
        (XXD[0] + "00000010: 000", "line 2: '00000010: 000' is not a whole line of xxd"),
        ("00000000: 00000101 00000000\n", "--from xxd or --from xxd-e"),
        (HEXDUMP[:-11], "line 2: the dump is cut short"),
        (HEXDUMP[:-9], "line 3: the dump is cut short"),
        (HEXDUMP.replace("00000040", "00000048"), "line 4: the offset is 0x48"),
        (HEXDUMP.replace("00000040", "ffffffffff00"), "line 4: more than 262,144 WQEs"),
        ("0000000 0101 0000 0000 0000\n*\n0000040", "use hexdump -C"),
        (WORD, "say which. Only --from readmemh gives known opcodes"),
        (NOP.hex(), "say which. Only --from hex gives known opcodes"),
        (f"@0\n{WORD}\n@2\n{WORD}", "line 3: '@2' is not the next address, @1"),
        (f"@0\n{WORD}\n101", "line 3: this word has 3 digits and the first has 128"),
        ("@0\n" + "x" * 128, "line 2: 'xxxx"),
        ("000101\n00\n0000", "line 2: the words differ in length"),
        (f"uint8_t w[128] = {{{listed(NOP)}}};", "declared with 128 elements and has 64"),
        ("uint8_t w[][64] = {\n{1, 1}};", "line 2: this row has 2 bytes"),
        (f"int w[] = {{{listed(NOP)}}};", "the size of an element of 'int w[]' is not known"),
        ("char w[] = {1,\n0x100};", "line 2: 0x100 does not fit"),
        ("char w[] = {1, 010};", "'010' is not a number"),
        ("char w[] = {1 2};", "a comma is missing"),
        ("char w[] = {1,\n2,\n", "line 2: the array is cut short"),
        ("char w[] = {1,\n#if A\n2,\n#endif\n};", "line 2: the array depends on a condition"),
        ("char a[] = {1};\nchar b[] = {2};", "line 2: a second array"),
        ('[{"opcode": "NOP"},\n', "line 1: bad JSON at column 20: it is cut short"),
        ('[{"opcode": 1}, {"opcode": 16, "qp": 1.0}]', "WQE 1: qp is 1.0"),
        ('[{"opcode": /* which? */ }]', "line 1: bad JSON at column 26"),
        ('[{"opcode": 1, "opcode": 16}]', "has 'opcode' twice"),
        ('[{"qp": 1}]', "WQE 0: there is no opcode"),
        ('{"version": 2, "wqes": []}', "format version 2"),
        (f'[{{"fields": {{"opcode": 16}}, "raw": "{NOP.hex()}"}}]', "disagree"),
        ("[1, 256]", "byte 1 is 256"),
        ("[" * 100_000, "nests too deeply"),
        ("[" + "9" * 5000 + "]", "thousands of digits"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_refusals(read, content, message):
    with pytest.raises(UsageError) as refusal:
        read(content)
    assert "wqes.txt: " in str(refusal.value)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("size", "message"),
    [((16 << 20) + 64, "more than 262,144 WQEs"), (1 << 40, "larger than 128 MiB")],
)
def test_oversized(tmp_path, size, message):
    with (tmp_path / "big").open("wb") as sparse:
        sparse.truncate(size)
    with pytest.raises(UsageError, match=f"big: {message}"):
        wqe.read(tmp_path / "big")


@pytest.mark.parametrize(
    ("start", "piece"), [("", "NOP\n"), ("@0\n", WORD + "\n"), ("uint64_t w[] = {", "0," * 8)]
)
def test_oversized_text(start, piece):
    with pytest.raises(UsageError, match="more than 262,144 WQEs"):
        wqe.encode(start + piece * 262_200)


def test_a_named_format_settles_ambiguity(read):
    assert read(WORD, "readmemh") == NOP
    assert read(WORD, "hex") == NOP[::-1]
    assert read(b"A" * 64, "binary") == b"A" * 64
    with pytest.raises(UsageError, match="the file is binary, not xxd text"):
        read(NOP, "xxd")
