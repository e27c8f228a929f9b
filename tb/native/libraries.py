"""Builds and loads the kernel and the compiled tops."""

import ctypes
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_double, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from msgengine.hw.abi.posted import Target
from msgengine.sw.errors import ToolError
from msgengine.tb.build import native
from msgengine.tb.designs import DESIGNS
from msgengine.tb.native.socket import in_socket
from msgengine.tb.simulators.pinout import Pinout, read_pinout
from msgengine.tb.simulators.rtl_device import KINDS

_TOP = (c_void_p, c_uint32)
_ARGUMENTS = {
    "create": (c_void_p, c_void_p),
    "destroy": (c_void_p,),
    "add_top": (c_void_p, c_uint32, c_char_p, c_void_p),
    "set_strap": (*_TOP, c_char_p, c_uint64),
    "read_output": (*_TOP, c_char_p, c_void_p),
    "serve_memory": (*_TOP, c_char_p, c_bool, c_uint64),
    "join_network": (*_TOP, c_uint32, c_uint32, c_uint32),
    "open_input": (*_TOP, c_char_p, c_uint32),
    "open_output": (*_TOP, c_char_p, c_uint32),
    "open_events": (*_TOP, c_uint32),
    "configure": (c_void_p, c_uint64, c_double, c_bool, c_bool),
    "power_on": (c_void_p, c_uint64),
    "read_memory": (c_void_p, c_uint32, c_uint64, c_void_p, c_uint64),
    "write_memory": (c_void_p, c_uint32, c_uint64, c_char_p, c_uint64),
    "start": (c_void_p, c_char_p, c_uint64, c_char_p, c_uint64, c_uint64, c_uint64, c_bool),
    "finish": (c_void_p, c_void_p),
}


@dataclass(frozen=True)
class CompiledTop:
    pinout: Pinout
    make: Any
    """The library's function that makes a model."""


@cache
def compiled_top(block: Target) -> CompiledTop:
    design = DESIGNS[KINDS[block]]
    files = design.files()
    pinout = read_pinout(design.top, files)
    library = load(native.build_model(in_socket(files, pinout)))
    return CompiledTop(pinout, library.msgengine_make_model)


@cache
def kernel_functions() -> dict[str, Callable[..., bytes | None]]:
    """Those of kernel/api.cpp. Each returns None, or the reason why it failed."""
    library = load(native.build_kernel())
    functions: dict[str, Callable[..., bytes | None]] = {}
    for name, arguments in _ARGUMENTS.items():
        functions[name] = function = library[f"msgengine_{name}"]
        function.argtypes, function.restype = arguments, c_char_p
    return functions


def load(path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise ToolError(f"cannot load {error}; delete its folder to build it again") from error
