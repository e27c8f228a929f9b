"""Checks of the numbers that callers pass."""

import operator
from typing import Any

from msgengine.sw.errors import UsageError
from msgengine.sw.names import quoted


def whole_number(name: str, value: Any, least: int = 0, most: int | None = None) -> int:
    """`value` as an int. numpy's integers pass; floats and strings do not."""
    try:
        number = operator.index(value)
    except TypeError:
        raise UsageError(f"{name} must be a whole number, not {quoted(value)}") from None
    if number < least or (most is not None and number > most):
        limits = f"at least {least}" if most is None else f"from {least} to {most}"
        raise UsageError(f"{name} must be {limits}, not {quoted(number)}")
    return number
