"""An open message engine for collective communication: RTL, compiler, driver and simulators."""

__version__ = "0.1.0"
