"""The formats of `hw.abi`, for other languages and for people."""

from msgengine.sw.names import choose
from msgengine.sw.wqe.export.c_header import c_header
from msgengine.sw.wqe.export.layout import layout_json
from msgengine.sw.wqe.export.markdown import markdown
from msgengine.sw.wqe.export.systemverilog import systemverilog_package

_EXPORTERS = {
    "c": c_header,
    "json": layout_json,
    "markdown": markdown,
    "systemverilog": systemverilog_package,
}
_ALIASES = {"h": "c", "c++": "c", "md": "markdown", "sv": "systemverilog"}


def export(format: str) -> str:
    """Every format as `c`, `json`, `markdown` or `systemverilog` text."""
    return choose("format", format, _EXPORTERS, _ALIASES)()
