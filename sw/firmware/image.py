"""A firmware image, and the one that ships with the package."""

import os
import struct
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Self

from msgengine.hw.abi.core import CORE_IMAGE, IMAGE
from msgengine.hw.abi.format import LINE_BYTES, VERSION
from msgengine.hw.abi.registers import MAGIC
from msgengine.sw.errors import UsageError
from msgengine.sw.infile import read_file
from msgengine.sw.outfile import write_file
from msgengine.sw.text import as_text
from msgengine.sw.wqe.files.hex_words import read_plain_hex

SHIPPED = Path(__file__).with_name("firmware.hex")
"""`python -m msgengine.sw.firmware` writes it."""

_HEADER_BYTES = IMAGE.bits // 8
_ENTRY = struct.Struct("<II")
_BYTES_IN_ROW = 32
_MOST_FILE_BYTES = 2 << 20


@dataclass(frozen=True)
class Firmware:
    """The bytes of an image. `save` it to use it where there is no compiler."""

    data: bytes = field(repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.data, bytes):
            raise UsageError(f"a firmware image is bytes, not {type(self.data).__name__}")
        header = IMAGE.decode(self.data[:_HEADER_BYTES])
        if header["magic"] != MAGIC:
            raise UsageError("these bytes are not a firmware image; make one with compile_firmware")
        if (version := header["version"]) != VERSION:
            raise UsageError(f"the firmware is for format version {version}, not {VERSION}")
        if len(self.data) > len(CORE_IMAGE):
            raise UsageError(f"the firmware has {len(self.data):,} bytes; {len(CORE_IMAGE):,} fit")
        table = self._table
        in_image = _HEADER_BYTES <= table.start <= table.stop <= len(self.data)
        if len(self.data) % LINE_BYTES or not in_image or len(table) % _ENTRY.size:
            raise UsageError("the firmware image is cut short or damaged")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote."""
        content = read_file(path, _MOST_FILE_BYTES)
        try:
            if (text := as_text(content)) is None:
                raise UsageError("a firmware image is bytes in hexadecimal, and this is binary")
            return cls(read_plain_hex(text))
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the bytes in hexadecimal."""
        write_file(Path(path), self.data.hex("\n", -_BYTES_IN_ROW).encode() + b"\n")

    @property
    def routines(self) -> tuple[int, ...]:
        """The numbers of its routines, in order."""
        table = self.data[self._table.start : self._table.stop]
        return tuple(sorted(number for number, _ in _ENTRY.iter_unpack(table)))

    @property
    def _table(self) -> range:
        header = IMAGE.decode(self.data[:_HEADER_BYTES])
        return range(*(header[name] - CORE_IMAGE.start for name in ("routines", "routines_end")))


@cache
def shipped_firmware() -> Firmware:
    """The sequencer, and the routines that `hw.abi.core.Routine` lists."""
    return Firmware.load(SHIPPED)
