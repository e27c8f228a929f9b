"""Compiling firmware, and the files that hold it."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from msgengine import Firmware, ToolError, UsageError, compile_firmware
from msgengine.hw.abi.core import Routine
from msgengine.sw.firmware import shipped_firmware
from msgengine.tb.benches.engine.core_rig import ROUTINES, Own

INCLUDE = '#include "msgengine_firmware.h"\n'


def routine(number, name="mine", body="return 0;"):
    return f"MSGENGINE_ROUTINE({number}, {name}) {{ {body} }}\n"


def test_the_shipped_image_is_that_of_its_sources(capfd):
    assert compile_firmware() == shipped_firmware(), "run make firmware"
    assert shipped_firmware().routines == tuple(Routine)
    assert not capfd.readouterr().err


def test_so_is_that_of_the_benches_wherever_it_is_built(tmp_path):
    source = tmp_path / "-a b;$x.C"
    text = ROUTINES.with_suffix(".c").read_text()
    source.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    command = [sys.executable, "-m", "msgengine.sw.firmware", source, "-o", "mine.hex"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "mine.hex").read_text() == ROUTINES.read_text(), "run make firmware"
    assert Firmware.load(ROUTINES).routines == (*Routine, *Own)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (routine(0x100, body="return nonsense;"), r"mine\.c:2:\d+: error: .*'nonsense'"),
        (routine(0), "routine 0x0: number your own from 0x100 to 0xffff"),
        (routine(0x100) + routine(256, "other"), "2 routines have the number 0x100"),
        (routine(0x100, body="static volatile char big[250000]; return big[1];"), "do not fit"),
        (routine(0x100, body="volatile char big[20000]; return big[arg[0]];"), "arrays static"),
        (routine(0x100, body="return arg[0] / arg[1] * 0.3f;"), "floating point.\n.*divide 64-bit"),
        ("#include <stdio.h>", "There is no C library"),
        ("_Atomic int n;" + routine(0x100, body="return ++n;"), "no atomics"),
        ("_Thread_local int n;" + routine(0x100, body="return ++n;"), "no thread-local"),
        ("volatile int n; __attribute__((constructor)) void f(void) { n = 1; }", "a constructor"),
        ("", r"no MSGENGINE_ROUTINE is defined in .*mine\.c"),
    ],
)
def test_a_mistake_in_a_source_is_named(tmp_path, text, message):
    (tmp_path / "mine.c").write_text(INCLUDE + text)
    with pytest.raises(UsageError, match=message):
        compile_firmware(tmp_path / "mine.c")


def test_a_forgotten_header_is_named(tmp_path):
    (tmp_path / "mine.c").write_text(routine(0x100))
    with pytest.raises(UsageError, match="Add #include"):
        compile_firmware(tmp_path / "mine.c")


def test_a_missing_compiler_is_named_as_the_extra_pins_it(monkeypatch):
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    (pin,) = project["optional-dependencies"]["firmware"]
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(ToolError, match=f"pip install {pin}$"):
        compile_firmware()


@pytest.mark.parametrize(
    ("source", "message"),
    [("missing.c", "cannot read 'missing.c'"), (7, "path of a C file"), (__file__, "end in .c")],
)
def test_a_source_must_be_a_c_file(source, message):
    with pytest.raises(UsageError, match=message):
        compile_firmware(source)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_image_reads_as_people_save_it(tmp_path, encoding):
    path = tmp_path / "image.hex"
    shipped_firmware().save(path)
    text = "// my routines\n" + path.read_text().upper()
    path.write_bytes(text.replace("\n", " \r\n\r\n").encode(encoding))
    assert Firmware.load(path) == shipped_firmware()


def test_an_image_that_has_lost_its_last_line_is_refused(tmp_path):
    text = "volatile char data[1000] = {1};" + routine(0x100, body="return data[arg[0]];")
    (tmp_path / "mine.c").write_text(INCLUDE + text)
    with pytest.raises(UsageError, match="cut short"):
        Firmware(compile_firmware(tmp_path / "mine.c").data[:-64])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "", "not a firmware image"),
        (lambda text: text + "xyz", r"line \d+: .*xyz"),
        (lambda text: text[:130], "cut short"),
        (lambda text: "0002" + text[4:], "format version 2, not 1"),
        (lambda text: text + "00" * 250_048, "fit"),
        (lambda text: text * 2000, "larger than 2 MiB"),
    ],
)
def test_a_bad_image_is_refused(tmp_path, change, message):
    path = tmp_path / "image.hex"
    shipped_firmware().save(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(UsageError, match=f"image.hex: .*{message}"):
        Firmware.load(path)
