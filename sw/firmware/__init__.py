"""Firmware for the engines' cores: the shipped image, and images with routines of your own."""

from msgengine.sw.firmware.compiler import compile_firmware
from msgengine.sw.firmware.image import Firmware, shipped_firmware

__all__ = ["Firmware", "compile_firmware", "shipped_firmware"]
