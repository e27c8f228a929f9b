"""Modules that are instantiated by name: SRAM macros, clock gates and shared components."""

from collections.abc import Callable
from importlib import resources
from typing import Any

from amaranth import ClockDomain, ClockSignal, Instance, Module, ResetSignal, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

SRAM = "msgengine_sram"
CLOCK_GATE = "msgengine_clock_gate"


class Library:
    """The `platform` of an elaboration. It collects the modules that the design instantiates."""

    def __init__(self, top: str) -> None:
        self.top = top
        self.cells: dict[str, str] = {}
        self.shared: dict[str, Callable[[], wiring.Component]] = {}

    def cell(self, name: str) -> str:
        self.cells[name] = (resources.files(__package__) / f"{name}.v").read_text()
        return name

    def share(self, name: str, build: Callable[[], wiring.Component]) -> str:
        module = f"{self.top}_{name}"
        self.shared.setdefault(module, build)
        return module


class Sram(wiring.Component):
    """A RAM macro with one read port and one write port.

    `read_data` shows a row one cycle after `read`, and keeps it until the next `read`. Rows are
    undefined until written. Reading the row that is being written gives the old contents.
    """

    write: Signal
    write_addr: Signal
    write_data: Any
    read: Signal
    read_addr: Signal
    read_data: Any

    def __init__(self, shape: ShapeLike, depth: int) -> None:
        self._depth = depth
        address = range(max(depth, 2))
        super().__init__(
            {
                "write": In(1),
                "write_addr": In(address),
                "write_data": In(shape),
                "read": In(1),
                "read_addr": In(address),
                "read_data": Out(shape),
            }
        )

    def elaborate(self, platform: Library) -> Instance:
        return Instance(
            platform.cell(SRAM),
            p_WIDTH=len(Value.cast(self.read_data)),
            p_DEPTH=self._depth,
            p_ADDR_WIDTH=len(self.read_addr),
            i_clk=ClockSignal(),
            i_write=self.write,
            i_write_addr=self.write_addr,
            i_write_data=Value.cast(self.write_data),
            i_read=self.read,
            i_read_addr=self.read_addr,
            o_read_data=Value.cast(self.read_data),
        )


def gated_domain(
    m: Module, platform: Library, name: str, enable: Value, reset: Value | None = None
) -> None:
    """Give `m` and its submodules a domain with the `sync` edges that `enable` allows."""
    m.domains += ClockDomain(name, reset_less=reset is None, local=True)
    if reset is not None:
        m.d.comb += ResetSignal(name).eq(reset)
    m.submodules[f"{name}_gate"] = Instance(
        platform.cell(CLOCK_GATE), i_clk=ClockSignal(), i_enable=enable, o_gated=ClockSignal(name)
    )


class Shared(wiring.Component):
    """An instance of a component whose Verilog is written once, however many there are.

    Amaranth writes a module for each submodule, which is slow to generate and to compile for an
    array of lanes. Instances with the same `name` must describe the same hardware.
    """

    def __init__(
        self, name: str, signature: wiring.Signature, build: Callable[[], wiring.Component]
    ) -> None:
        self._name = name
        self._build = build
        super().__init__(signature)

    def elaborate(self, platform: Library) -> Instance:
        ports = [
            ("i" if member.flow == In else "o", shared_port_name(path), Value.cast(value))
            for path, member, value in self.signature.flatten(self)
        ]
        return Instance(
            platform.share(self._name, self._build),
            ("i", "clk", ClockSignal()),
            ("i", "rst", ResetSignal(allow_reset_less=True)),
            *ports,
        )


def shared_port_name(path: tuple[str | int, ...]) -> str:
    return "_".join(map(str, path))
