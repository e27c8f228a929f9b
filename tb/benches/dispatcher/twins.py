"""The design on which every small case also checks the sleep contract."""

from msgengine.hw.config import Config
from msgengine.hw.dispatcher.top import Dispatcher
from msgengine.tb.testkit.twins import Twins


def twins(config: Config) -> Twins:
    return Twins(Dispatcher(config), Dispatcher(config))
