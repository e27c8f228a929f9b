"""Random stall patterns, for our own drivers and for cocotbext-axi's."""

import random
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgengine.tb.testkit.run import Run

_MEAN_RUNS = (1, 1, 2, 8)  # single bubbles find handshake bugs; long stalls fill queues


def pauses(rng: random.Random, stall: float) -> Iterator[bool]:
    """True on about the share `stall` of cycles, in runs of varied length."""
    while True:
        paused = rng.random() < stall
        for _ in range(rng.randint(1, 2 * rng.choice(_MEAN_RUNS) - 1)):
            yield paused


def stall_axi(run: Run, model: Any, stall: float) -> None:
    """Make every channel of a cocotbext-axi master, slave, RAM or stream end stall at random."""
    patterns = {channel: pauses(run.fork_random(), stall) for channel in _channels(model)}

    def step() -> None:
        for channel, pattern in patterns.items():
            channel.pause = next(pattern)

    run.each_cycle(step)


def dismiss_at_reset(run: Run, model: Any) -> None:
    """Make `run.reset` stop a cocotbext-axi model for good."""
    for channel in _channels(model):
        run.at_reset(partial(channel.assert_reset, True))


def _channels(model: Any) -> list[Any]:
    sides = [getattr(model, side, model) for side in ("write_if", "read_if")]
    names = [f"{name}_channel" for name in ("aw", "w", "b", "ar", "r")]
    found = [getattr(side, name) for name in names for side in sides if hasattr(side, name)]
    return found or [model]
