"""What the blocks of one chip have in common."""

from collections.abc import Callable
from dataclasses import dataclass

from msgengine.tb.models.memory import Memory
from msgengine.tb.reference.order import Order


@dataclass(frozen=True)
class Ports:
    """A block's way to the rest of its chip."""

    memory: Memory
    order: Order
    post: Callable[[int, int], None]
    """Takes a `posted.ADDRESS` and a message."""
