"""From a design to a running simulator. Only this package knows the tools and their flags."""

from msgengine.tb.build.design import Design, block
from msgengine.tb.build.dump import Dump
from msgengine.tb.build.simulator import SIMULATORS, Build, build, launch

__all__ = ["SIMULATORS", "Build", "Design", "Dump", "block", "build", "launch"]
