"""Builds and loads the kernel and the compiled tops."""

import ctypes
from collections.abc import Mapping, Sequence
from ctypes import c_bool, c_char_p, c_double, c_int, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from msgengine.hw.abi.posted import Target
from msgengine.sw.errors import ToolError
from msgengine.tb.build import native
from msgengine.tb.designs import DESIGNS
from msgengine.tb.native.socket import in_socket
from msgengine.tb.simulators.pinout import Pinout, read_pinout
from msgengine.tb.simulators.tops import KINDS

_TOP = (c_void_p, c_uint32)
_KERNEL_FUNCTIONS = {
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
    "start_gemm": (c_void_p, c_uint32, c_void_p, c_uint64, c_uint32),
    "export_payloads": (c_void_p, c_char_p, c_uint64, c_void_p),
    "import_payloads": (c_void_p, c_char_p, c_uint64, c_void_p),
    "start": (c_void_p, c_char_p, c_uint64, c_char_p, c_uint64, c_uint64, c_uint64, c_bool),
    "finish": (c_void_p, c_void_p),
    "hold_back": (c_void_p, c_uint32, c_double),
    "owe_errors": (*_TOP, c_char_p, c_bool, c_int, c_void_p),
    "reset_rank": (c_void_p, c_uint32, c_uint64, c_uint64),
    "bare_loop": (c_void_p, c_uint32, c_char_p, c_void_p, c_void_p),
}


class Library:
    """`functions` has the types of the arguments of each entry point, as in kernel/api.h."""

    def __init__(self, path: Path, functions: Mapping[str, Sequence[type]]) -> None:
        try:
            self._library = ctypes.CDLL(str(path))
        except OSError as error:
            raise ToolError(f"cannot load {error}; delete its folder to build it again") from error
        self._functions = {name: self._library[f"msgengine_{name}"] for name in functions}
        for name, function in self._functions.items():
            function.argtypes, function.restype = functions[name], c_char_p

    def call(self, function: str, *arguments: object) -> None:
        if failure := self._functions[function](*arguments):
            raise ToolError(f"the native simulator failed: {failure.decode(errors='replace')}")

    def maker(self, module: str) -> object:
        """The `MakeModel` function of a top that was compiled into it."""
        return self._library[module]


@dataclass(frozen=True)
class CompiledTop:
    pinout: Pinout
    make: object


@cache
def compiled_top(block: Target) -> CompiledTop:
    design = DESIGNS[KINDS[block]]
    files = design.files()
    pinout = read_pinout(design.top, files)
    socket = in_socket(files, pinout)
    return CompiledTop(pinout, Library(native.build_model(socket), {}).maker(socket.top))


@cache
def kernel_library() -> Library:
    return Library(native.build_kernel(), _KERNEL_FUNCTIONS)
