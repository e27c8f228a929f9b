"""Injects the faults of `sw.faults`. Those of the NICs and links work on every simulator."""

from msgengine.tb.models.faults.episode import Episode
from msgengine.tb.models.faults.injector import Injector

__all__ = ["Episode", "Injector"]
