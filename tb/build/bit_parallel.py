"""Compiles a small module into C++ that simulates many copies of it, one in each bit of a vector.

Yosys breaks the module into gates and flip-flops, and each gate becomes one vector operation. For
an adder that is tens of times quicker than Verilator, which is what makes 2^32 inputs affordable.
"""

import json
import platform
from collections.abc import Iterator, Mapping
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from msgengine.sw.errors import ToolError
from msgengine.tb.build import cache, settings, tools
from msgengine.tb.build.verilator import LINK, Compiler

_GATES = {
    "$_NOT_": "~{A}",
    "$_AND_": "{A} & {B}",
    "$_ANDNOT_": "{A} & ~{B}",
    "$_OR_": "{A} | {B}",
    "$_XOR_": "{A} ^ {B}",
}
_FLIP_FLOP = "$_DFF_P_"
_COMPILE = ["-O3", "-fno-trapping-math", "-march=native"]
_PROGRAM = "program"


def compile_program(
    name: str,
    modules: Mapping[str, str],
    tied: Mapping[str, int | str],
    main: str,
    defines: Mapping[str, int],
) -> Path:
    """Compile `main`, whose "modules.h" has a struct for each of `modules`, given as Verilog.

    A struct has an array of `Bits` for each port, and `edge()`, which first shows the outputs and
    then clocks every flip-flop. `main` must define `Bits`. Each input in `tied` is driven by a
    constant or by another input.
    """
    yosys, verilator = tools.require("yosys"), tools.require("verilator")
    scripts = {top: _script(top, tied) for top in modules}
    flags = [*_COMPILE, *(f"-D{key}={value}" for key, value in defines.items())]

    def make(folder: Path) -> None:
        lines: list[str] = []
        for top, text in modules.items():
            cache.write_files(folder, {f"{top}.v": text, "gates.ys": scripts[top]})
            yosys.run([yosys.path, "-q", "-s", "gates.ys"], folder)
            lines += _struct(top, json.loads((folder / "gates.json").read_text())["modules"][top])
        lines.append(f"#define MODULES {', '.join(modules)}\n")
        cache.write_files(folder, {"modules.h": "\n".join(lines), "main.cpp": main})
        Compiler.of(verilator, folder).run([[*flags, "main.cpp", *LINK, "-o", _PROGRAM]], folder)

    # The program uses this machine's vector instructions.
    inputs = [
        modules,
        scripts,
        main,
        flags,
        yosys.version,
        platform.node(),
        Path(__file__).read_text(),
    ]
    return cache.entry(settings.build_dir() / "bit-parallel" / name, inputs, make) / _PROGRAM


def _script(top: str, tied: Mapping[str, int | str]) -> str:
    commands = [
        f"read_verilog {top}.v; hierarchy -check -top {top}; proc; flatten -noscopeinfo",
        f"cd {top}",
        *(
            f"delete -port {port}; connect -nomap -nounset -set {port} {value}"
            for port, value in tied.items()
        ),
        "cd; setattr -unset init",  # or a register that holds a constant could not be removed
        "synth -noabc; dffunmap; abc -g AND,ANDNOT,OR,XOR; opt_clean; write_json gates.json",
    ]
    return "\n".join(commands) + "\n"


def _struct(name: str, module: Any) -> Iterator[str]:
    cells = list(module["cells"].values())
    if unknown := {cell["type"] for cell in cells} - {*_GATES, _FLIP_FLOP}:
        raise ToolError(f"{name} has cells that cannot be simulated: {', '.join(sorted(unknown))}")
    pins = [
        (cell["type"], {pin: net for pin, (net,) in cell["connections"].items()}) for cell in cells
    ]
    gates = {each["Y"]: (kind, each) for kind, each in pins if kind != _FLIP_FLOP}
    flops = [each for kind, each in pins if kind == _FLIP_FLOP]
    if len({flop["C"] for flop in flops}) > 1:
        raise ToolError(f"{name} has more than one running clock")
    ports = {port: (each["direction"], each["bits"]) for port, each in module["ports"].items()}

    yield f"struct {name} {{"
    yield from (f"  Bits {port}[{len(nets)}] = {{}};" for port, (_, nets) in ports.items())
    yield f"  Bits state[{len(flops)}] = {{}};"
    yield '  __attribute__((optimize("O1"))) void edge() {'  # more only slows the compiler
    terms: dict[Any, str] = {"0": "Bits{}", "1": "~Bits{}"}
    for port, (direction, nets) in ports.items():
        if direction == "input":
            terms |= {net: f"{port}[{bit}]" for bit, net in enumerate(nets)}
    for index, flop in enumerate(flops):
        terms[flop["Q"]] = f"q{index}"
        yield f"    const Bits q{index} = state[{index}];"
    needs = {net: [each[pin] for pin in "AB" if pin in each] for net, (_, each) in gates.items()}
    for net in filter(gates.__contains__, TopologicalSorter(needs).static_order()):
        kind, each = gates[net]
        terms[net] = f"n{net}"
        gate = _GATES[kind].format(**{pin: terms[n] for pin, n in each.items()})
        yield f"    const Bits n{net} = {gate};"
    for port, (direction, nets) in ports.items():
        if direction == "output":
            yield from (f"    {port}[{bit}] = {terms[net]};" for bit, net in enumerate(nets))
    yield from (f"    state[{index}] = {terms[flop['D']]};" for index, flop in enumerate(flops))
    yield "  }\n};"
