"""The design on which a case checks the sleep contract."""

from msgengine.hw.config import Config
from msgengine.hw.engine.control import EngineControl
from msgengine.tb.testkit.twins import Twins


def twins(config: Config) -> Twins:
    return Twins(EngineControl(config), EngineControl(config), timers=True)
