"""Writes the few kinds of Verilog that harnesses need."""

from collections.abc import Mapping


def module_text(name: str, inputs: dict[str, int], outputs: dict[str, int], body: list[str]) -> str:
    """It has `clk` and these ports, by name and width."""
    ports = [
        "input wire clk",
        *(f"input wire [{width - 1}:0] {port}" for port, width in inputs.items()),
        *(f"output wire [{width - 1}:0] {port}" for port, width in outputs.items()),
    ]
    lines = [f"module {name} (", ",\n".join(f"    {port}" for port in ports), ");"]
    return "\n".join([*lines, *(f"  {line}" for line in body), "endmodule", ""])


def instance_text(module: str, name: str, wires: Mapping[str, str]) -> str:
    connections = ",\n".join(f"      .{port}({wire})" for port, wire in wires.items())
    return f"{module} {name} (\n{connections}\n  );"
