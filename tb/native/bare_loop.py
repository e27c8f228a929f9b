"""One engine without the kernel, to show what the kernel costs."""

import ctypes

import numpy as np
from numpy.typing import NDArray

from msgengine.hw.abi import posted
from msgengine.hw.abi.format import LINE_BYTES, VERSION
from msgengine.hw.abi.posted import Kind, Target
from msgengine.tb.native.libraries import compiled_top, kernel_library


def run_bare(memory: NDArray[np.uint8], wqe_addr: int, wqes: int) -> int:
    """Run REDUCEs of whole beats, at addresses in `memory`, and return the cycles they took."""
    launch = posted.LAUNCH.encode(version=VERSION, wqes=wqes, wqe_addr=wqe_addr)
    address = posted.ADDRESS.pack(target=Target.ENGINE, kind=Kind.LAUNCH)
    cycles = ctypes.c_uint64(memory.size + wqes * LINE_BYTES)
    make = compiled_top(Target.ENGINE).make
    kernel_library().call(
        "bare_loop", make, address, launch, memory.ctypes.data, ctypes.byref(cycles)
    )
    return cycles.value
