"""The language that algorithms are written in."""

from msgengine.sw.schedule.collective import ALL_REDUCE, COLLECTIVES, Collective
from msgengine.sw.schedule.language import Chunk, Schedule, Space, Step

__all__ = ["ALL_REDUCE", "COLLECTIVES", "Chunk", "Collective", "Schedule", "Space", "Step"]
