"""Compiles C into a firmware image, with the Clang and LLD of the package `ziglang`."""

import os
import re
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from msgengine.hw.abi.core import CORE_IMAGE, CORE_KEPT, CORE_SRAM, FIRST_USER_ROUTINE, Routine
from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.wqe import WQES, Opcode
from msgengine.sw.errors import ToolError, UsageError
from msgengine.sw.firmware.image import Firmware
from msgengine.sw.wqe.export import export

_HERE = Path(__file__).parent
_RUNTIME = _HERE / "runtime"
_COMPILER = "ziglang==0.17.1"
_STACK_BYTES = CORE_IMAGE.start - CORE_SRAM.start
_FLAGS = [
    *("-target", "riscv32-freestanding-none", "-mcpu=generic_rv32+m+zicsr"),
    *("-std=gnu11", "-O2", "-g0", "-Wall", "-Wextra", "-Werror=return-type"),
    *(f"-Wframe-larger-than={_STACK_BYTES}", "-Werror=frame-larger-than"),
    *("-ffreestanding", "-nostdlib", "-fno-sanitize=all", "-fno-stack-protector"),
    *("-fomit-frame-pointer", "-fno-unwind-tables", "-fno-asynchronous-unwind-tables"),
    "-ftrap-function=msgengine_trap",
    *("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"),
]
_LIMITS = {
    "image_base": CORE_IMAGE.start,
    "image_end": CORE_IMAGE.stop,
    "kept_base": CORE_KEPT.start,
}
_HINTS = {
    r"undefined symbol: __\w*[sdt]f": "The core has no floating point.",
    r"undefined symbol: __u?(div|mod)di3": "The core cannot divide 64-bit numbers.",
    r"undefined symbol: __(atomic|sync)_": "The core has no atomics. Routines run one at a time.",
    r"'(stdio|stdlib|string|math|assert)\.h' file not found": (
        "There is no C library, only what msgengine_firmware.h declares."
    ),
    r"stack frame size": "That is more than the whole stack. Make large arrays static.",
    r"expected parameter declarator\n.*MSGENGINE_ROUTINE": 'Add #include "msgengine_firmware.h".',
}
_USER_NUMBERS = range(FIRST_USER_ROUTINE, WQES[Opcode.CALL]["routine"].max + 1)

_ELF_SEGMENTS = struct.Struct("<28xI10xHH")  # where they are described, in what size, how many
_ELF_SEGMENT = struct.Struct("<III4xI")  # type, place in the file, address, bytes in the file
_LOADED = 1


def compile_firmware(*sources: str | os.PathLike[str]) -> Firmware:
    """The shipped firmware, with the routines in these C files added.

    The same sources give the same bytes on any machine. Warnings go to standard error.
    """
    paths = [_readable(source) for source in sources]
    if find_spec("ziglang") is None:
        raise ToolError(f"firmware needs a compiler; install it with: pip install {_COMPILER}")
    shipped = [*sorted(_RUNTIME.glob("*.c")), *sorted((_HERE / "routines").glob("*.c"))]
    with tempfile.TemporaryDirectory(prefix="msgengine-firmware-") as name:
        firmware = Firmware(_image_in(_link([*shipped, *paths], Path(name))))
    numbers = Counter(firmware.routines) - Counter(map(int, Routine))
    if paths and not numbers:
        raise UsageError(f"no MSGENGINE_ROUTINE is defined in {', '.join(map(str, sources))}")
    for number, count in numbers.items():
        if number not in _USER_NUMBERS:
            first, last = _USER_NUMBERS[0], _USER_NUMBERS[-1]
            raise UsageError(f"routine {number:#x}: number your own from {first:#x} to {last:#x}")
        if count > 1:
            raise UsageError(f"{count} routines have the number {number:#x}")
    return firmware


def _readable(source: object) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"a firmware source is the path of a C file, not {source!r}")
    path = Path(source)
    try:
        path.open("rb").close()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot read {str(source)[:200]!r}: {reason}") from None
    if path.suffix.lower() != ".c":
        raise UsageError(f"{source}: the name of a firmware source must end in .c")
    return path.absolute()


def _link(sources: list[Path], folder: Path) -> bytes:
    limits = "".join(f"msgengine_{name} = {addr:#x};\n" for name, addr in _LIMITS.items())
    (folder / "layout.ld").write_text(limits + (_RUNTIME / "layout.ld").read_text())
    (folder / "msgengine.h").write_text(export("c"))
    command = [sys.executable, "-m", "ziglang", "cc", *_FLAGS, "-I.", f"-I{_RUNTIME}"]
    command += ["-x", "c", *map(str, sources), "-Wl,-T,layout.ld", "-o", "firmware.elf"]
    # A cache of its own leaves nothing behind, and hides no warning.
    caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(folder / "cache"))
    done = subprocess.run(
        command, cwd=folder, env=os.environ | caches, capture_output=True, errors="replace"
    )
    if done.returncode:
        raise UsageError(_explained(done.stderr))
    print(done.stderr, end="", file=sys.stderr)
    return (folder / "firmware.elf").read_bytes()


def _explained(errors: str) -> str:
    """The compiler's words, without its temporary folders, and what they mean on this core."""
    hints = [hint for pattern, hint in _HINTS.items() if re.search(pattern, errors)]
    errors = re.sub(r"cache/o/[0-9a-f]+/", "", errors).strip()
    return "\n".join(["the firmware does not compile:", errors, *hints])


def _image_in(elf: bytes) -> bytes:
    start, size, count = _ELF_SEGMENTS.unpack_from(elf)
    image = b""
    for number in range(count):
        kind, offset, addr, length = _ELF_SEGMENT.unpack_from(elf, start + number * size)
        if kind == _LOADED and length:
            image = image.ljust(addr - CORE_IMAGE.start, b"\0") + elf[offset : offset + length]
    return image + bytes(-len(image) % LINE_BYTES)
