"""The processor: VexRiscv Lite, from the package pythondata-cpu-vexriscv."""

from importlib import resources
from typing import Any

from amaranth import Cat, ClockSignal, Const, Instance, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.core import CORE_IMAGE, CORE_WORD_BYTES, IMAGE
from msgengine.hw.lib.cells import Library

MODULE = "VexRiscv"
PACKAGE = "pythondata_cpu_vexriscv"

WORD_BITS = 8 * CORE_WORD_BYTES
_ENTRY = CORE_IMAGE.start + IMAGE.bits // 8

_READS = {"stb": Out(1), "word": Out(WORD_BITS - 2), "ack": In(1), "read_data": In(WORD_BITS)}
INSTRUCTION_BUS = wiring.Signature(_READS)
DATA_BUS = wiring.Signature(
    {**_READS, "we": Out(1), "sel": Out(CORE_WORD_BYTES), "write_data": Out(WORD_BITS)}
)
"""Classic Wishbone, with addresses that count words."""


class Cpu(wiring.Component):
    """RV32IM in five stages, with a 2 KB instruction cache and no data cache.

    It is as deep in logic as the engine allows, so drive `reset`, `interrupt` and each `ack` from a
    flip-flop.
    """

    reset: Signal
    interrupt: Signal
    ibus: Any
    dbus: Any

    def __init__(self) -> None:
        super().__init__(
            {
                "reset": In(1),
                "interrupt": In(1),
                "ibus": Out(INSTRUCTION_BUS),
                "dbus": Out(DATA_BUS),
            }
        )

    def elaborate(self, platform: Library) -> Instance:
        platform.cells[MODULE] = _verilog()
        ibus, dbus = self.ibus, self.dbus
        return Instance(
            MODULE,
            i_clk=ClockSignal(),
            i_reset=self.reset,
            i_externalResetVector=Const(_ENTRY, WORD_BITS),
            i_timerInterrupt=Const(0),
            i_softwareInterrupt=Const(0),
            i_externalInterruptArray=Cat(self.interrupt, Const(0, WORD_BITS - 1)),
            o_iBusWishbone_STB=ibus.stb,
            o_iBusWishbone_ADR=ibus.word,
            i_iBusWishbone_ACK=ibus.ack,
            i_iBusWishbone_DAT_MISO=ibus.read_data,
            i_iBusWishbone_ERR=Const(0),
            o_dBusWishbone_STB=dbus.stb,
            o_dBusWishbone_ADR=dbus.word,
            o_dBusWishbone_WE=dbus.we,
            o_dBusWishbone_SEL=dbus.sel,
            o_dBusWishbone_DAT_MOSI=dbus.write_data,
            i_dBusWishbone_ACK=dbus.ack,
            i_dBusWishbone_DAT_MISO=dbus.read_data,
            i_dBusWishbone_ERR=Const(0),
        )


def _verilog() -> str:
    """The file as its authors generated it, after their licence."""
    folder = resources.files(PACKAGE) / "verilog"
    licence = (folder / "ext" / MODULE / "LICENSE").read_text(encoding="utf-8")
    notice = ["VexRiscv, from https://github.com/SpinalHDL/VexRiscv", "", *licence.splitlines()]
    text = (folder / f"{MODULE}_Lite.v").read_text(encoding="utf-8")
    return "".join(f"// {line}".rstrip() + "\n" for line in notice) + "\n" + text
