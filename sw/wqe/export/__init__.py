"""The formats of `hw.abi`, for other languages and for people."""

from msgengine.sw.names import choose
from msgengine.sw.wqe.export.c_header import c_header

_EXPORTERS = {"c": c_header}


def export(format: str) -> str:
    """Every format as `c`, `json`, `markdown` or `systemverilog` text."""
    return choose("format", format, _EXPORTERS)()
