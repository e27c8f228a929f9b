"""The language that algorithms are written in."""

from msgengine.sw.schedule.collective import ALL_REDUCE, Collective
from msgengine.sw.schedule.language import Chunk, Schedule, Space, Step

__all__ = ["ALL_REDUCE", "Chunk", "Collective", "Schedule", "Space", "Step"]
