"""Fast access to the harness's ports.

This is the only code that goes below cocotb's handles, whose value objects would cost more than
all the models do. That is safe because the ports are touched only between clock edges.
"""

from collections.abc import Callable
from typing import Any

_DEPOSIT = 0


def reader(port: Any) -> Callable[[], str]:
    """A function that returns the port's bits as text, highest first. Some may be X."""
    read: Callable[[], str] = port._handle.get_signal_val_binstr
    return read


def writer(port: Any) -> Callable[[int], None]:
    """A function that drives the port with an unsigned value."""
    write, form = port._handle.set_signal_val_binstr, f"0{len(port)}b"
    return lambda value: write(_DEPOSIT, format(value, form))
