"""The host's side: memory, QPs, streams, submitting, waiting and recovering."""

from msgengine.sw.driver.buffer import Buffer
from msgengine.sw.driver.driver import Driver
from msgengine.sw.driver.pe_results import PeError
from msgengine.sw.driver.records import Completion, DeviceError, Record
from msgengine.sw.driver.stream import Stream
from msgengine.sw.driver.work import Work

__all__ = ["Buffer", "Completion", "DeviceError", "Driver", "PeError", "Record", "Stream", "Work"]
