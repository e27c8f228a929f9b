"""Python's end of kernel/recorder.cc, which writes waves."""

import os
import tempfile
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_uint32, c_uint64, c_void_p
from functools import cache
from pathlib import Path

from msgengine.sw.topology import Topology
from msgengine.sw.waves import Top, Waves
from msgengine.tb.build import dump, native
from msgengine.tb.designs import DESIGNS
from msgengine.tb.native.bridge import Kernel
from msgengine.tb.native.chip import NativeChip
from msgengine.tb.native.libraries import Library
from msgengine.tb.simulators.tops import KINDS

_FUNCTIONS = {
    "create": (c_char_p, c_uint64, c_uint64, c_void_p),
    "follow": (c_void_p, c_void_p, c_uint32, c_char_p, c_void_p),
    "replay": (c_void_p,),
    "destroy": (c_void_p, c_uint64),
}


class Recorder:
    def __init__(self, waves: Waves, topology: Topology) -> None:
        self._waves = waves
        self._tops = waves.tops(topology)
        self._library = _library()
        self._folder = tempfile.TemporaryDirectory(prefix="msgengine-native-")
        self._handle = c_void_p()
        path = os.fsencode(Path(self._folder.name, dump.FILE))
        self._library.call("create", path, waves.first_cycle, waves.last_cycle, byref(self._handle))

    def follow(self, kernel: Kernel, chips: Sequence[NativeChip]) -> None:
        """Call this before the kernel is powered on."""
        for top in self._tops:
            number = chips[top.rank].tops[top.block, top.unit].number
            name, make = _name(top).encode(), self._library.maker(_module(top))
            self._library.call("follow", self._handle, kernel.handle, number, name, make)

    def replay(self) -> None:
        """Dump the latest quantum."""
        self._library.call("replay", self._handle)

    def close(self, now: int) -> None:
        """Call this once, after the kernel has been closed."""
        from msgengine.tb.waves.delivery import deliver  # slow, as it loads Amaranth

        with self._folder as folder:
            self._library.call("destroy", self._handle, now)
            scopes = {top: f"{_name(top)}.{_module(top)}" for top in self._tops}
            deliver(Path(folder), self._waves, scopes, 0)


def _name(top: Top) -> str:
    return f"rank{top.rank}_{KINDS[top.block]}{top.unit}"


def _module(top: Top) -> str:
    return DESIGNS[KINDS[top.block]].top


@cache
def _library() -> Library:
    return Library(native.build_recorder([DESIGNS[kind] for kind in KINDS.values()]), _FUNCTIONS)
