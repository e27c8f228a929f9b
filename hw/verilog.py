"""Turns a component into Verilog files with flat, conventional port names."""

import os
import re
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

from amaranth import ClockDomain, Const, Fragment, Signal, Value
from amaranth.back import verilog
from amaranth.hdl import ValueLike
from amaranth.hdl._ir import PortDirection
from amaranth.lib import data, wiring

from msgengine.hw.lib.cells import Library, shared_port_name

_Port = tuple[str, Signal, PortDirection]

_MODULE = re.compile(r"^module .*?^endmodule", re.MULTILINE | re.DOTALL)
_TRIGGER = re.compile(r"^ *if \(\S*dump_module\S* \) begin end\n", re.MULTILINE)
_DATA_INPUT = re.compile(r"^(  input (?:\S+ )?(?!rst;|\w*clk;)\w+);", re.MULTILINE)
_BARE_BLOCK = re.compile(r"^  always @\*\n(.*;\n)", re.MULTILINE)


def generate(component: wiring.Component, name: str) -> dict[str, str]:
    """Verilog text by file name: the module `name`, then what it instantiates.

    The module has `clk`, a synchronous active-high `rst`, and a port for each field of each member
    of the signature. The text holds no source locations, so it is the same wherever it is made.
    """
    library = Library(name)
    files = {f"{name}.v": _convert(component, name, library, split=True)}
    while missing := [module for module in library.shared if f"{module}.v" not in files]:
        for module in missing:
            text = _convert(library.shared[module](), module, library, split=False)
            files[f"{module}.v"] = _MODULE.sub(_compiled_once, text, count=1)
    return files | {f"{cell}.v": text for cell, text in sorted(library.cells.items())}


def flat_ports(component: wiring.Component) -> dict[str, tuple[wiring.Flow, Value]]:
    """The ports of a top, other than `clk` and `rst`, by their names in Verilog."""
    return {
        _port_name(leaf_path): (member.flow, leaf)
        for path, member, value in component.signature.flatten(component)
        for leaf_path, leaf in _leaves(tuple(map(str, path)), value)
        if not isinstance(leaf, Const)  # the `ready` of a stream that is always ready
    }


def _leaves(path: tuple[str, ...], value: ValueLike) -> Iterator[tuple[tuple[str, ...], Value]]:
    """Structs are split into their fields. Formats of `hw.abi` and arrays stay whole."""
    if isinstance(value, data.View) and isinstance(value.shape(), data.StructLayout):
        for field in value.shape().members:
            yield from _leaves((*path, field), value[field])
    else:
        yield path, Value.cast(value)


def _port_name(path: tuple[str, ...]) -> str:
    port, *rest = (part for part in path[:-1] if part != "payload") if path[1:] else ("",)
    if port.startswith(("m_axis", "s_axis")):
        return f"{port}_t{path[-1]}"
    if port.startswith(("m_axi", "s_axi")):
        return f"{port}_{''.join(rest)}{path[-1]}"
    return "_".join(filter(None, (port, *rest, path[-1])))


def _convert(component: wiring.Component, name: str, library: Library, *, split: bool) -> str:
    # The pins are added to the component's own fragment: a wrapper would put one more level into
    # every signal's path.
    fragment = Fragment.get(component, library)  # type: ignore[no-untyped-call]
    domain: Any = ClockDomain("sync")  # the stubs lack its signals
    fragment.add_domains(domain)
    ports: list[_Port] = [
        ("clk", domain.clk, PortDirection.Input),
        ("rst", domain.rst, PortDirection.Input),
    ]
    if split:
        members = flat_ports(component)
    else:
        members = {
            shared_port_name(path): (member.flow, Value.cast(value))
            for path, member, value in component.signature.flatten(component)
        }
    for port_name, (flow, value) in members.items():
        is_input = flow == wiring.In
        pin = value if isinstance(value, Signal) else Signal(len(value), name=port_name)
        if pin is not value:
            fragment.add_statements("comb", value.eq(pin) if is_input else pin.eq(value))
        ports.append((port_name, pin, PortDirection.Input if is_input else PortDirection.Output))
    # A Yosys on PATH would make the text, and so every cache key, depend on the machine.
    with patch.dict(os.environ, AMARANTH_USE_YOSYS="builtin"):
        text: str = verilog.convert(
            fragment, name=name, ports=ports, emit_src=False, strip_internal_attrs=True
        )
    return _MODULE.sub(_run_at_time_zero, text)


def _compiled_once(module: re.Match[str]) -> str:
    """Let Verilator use one copy of a module's code for all its instances.

    It can only if it neither inlines the module nor replaces its inputs by what drives them.
    """
    text = module[0].replace(");\n", ");\n  /* verilator no_inline_module */\n", 1)
    return _DATA_INPUT.sub(r"\1 /* verilator public_flat_rd */;", text)


def _run_at_time_zero(module: re.Match[str]) -> str:
    """Make every combinational block of a module run once at the start.

    Yosys writes the constant part of a partly conditional signal as `always @* x[7:4] = 0;`, which
    waits for nothing and so stays X under Icarus. Its other blocks wait for a trigger as well.
    """
    trigger = _TRIGGER.search(module[0])
    if trigger is None:
        return module[0]
    return _BARE_BLOCK.sub(
        lambda block: f"  always @* begin\n{trigger[0]}{block[1]}  end\n", module[0]
    )
