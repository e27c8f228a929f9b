"""How a top's flat ports are packed into few wide ones, since each access from Python costs."""

import re
from dataclasses import dataclass
from functools import cached_property

from msgengine.tb.build.design import ports

# The low bits of each instance's `control` input and `status` output. Channel n has the bit
# FIRST_CHANNEL_BIT + n in both: its valid in one and its ready in the other.
ENABLE_BIT, RESET_BIT = 0, 1
BUSY_BIT = 0
FIRST_CHANNEL_BIT = 2


@dataclass(frozen=True)
class Channel:
    """A valid/ready channel, whose ports all start with `prefix`."""

    prefix: str
    is_input: bool
    bit: int
    widths: dict[str, int]
    """Of the payload's fields, lowest first."""

    @property
    def name(self) -> str:
        return self.prefix.removesuffix("_t")

    @cached_property
    def width(self) -> int:
        return sum(self.widths.values())

    @cached_property
    def offsets(self) -> dict[str, int]:
        widths = list(self.widths.values())
        return {field: sum(widths[:index]) for index, field in enumerate(self.widths)}


@dataclass(frozen=True)
class Pinout:
    """The ports of one top, other than `clk`, `rst`, `now` and `busy`."""

    module: str
    channels: tuple[Channel, ...]
    straps: dict[str, int]
    """The widths of its other inputs."""
    outputs: dict[str, int]
    """The widths of its other outputs."""

    @cached_property
    def memory_ports(self) -> dict[str, int]:
        """The name and the width in bytes of each AXI4 manager."""
        return {
            channel.name[:-2]: channel.widths["data"] // 8
            for channel in self.channels
            if channel.name.startswith("m_axi_") and channel.name.endswith(("_r", "_w"))
        }

    @property
    def flag_bits(self) -> int:
        """The width of `control` and of `status`."""
        return FIRST_CHANNEL_BIT + len(self.channels)


def read_pinout(module: str, files: dict[str, str]) -> Pinout:
    """From a top's cached Verilog, which has the ports of `hw.verilog.flat_ports`.

    Reading the text spares a warm start from building the component.
    """
    text = files[f"{module}.v"]
    start = text.index(f"module {module}(")
    text = text[start : text.index("\nendmodule", start)] + "\nendmodule"
    is_input = {name: way == "input" for name, way in ports({module: text}, module).items()}
    vectors = dict(re.findall(r"^  (?:in|out)put \[(?=\d+:0\] (\w+);)(\d+)", text, re.M))
    widths = {name: int(vectors.get(name, 0)) + 1 for name in sorted(is_input)}
    prefixes = [name.removesuffix("valid") for name in widths if name.endswith("valid")]
    fields: dict[str, dict[str, int]] = {prefix: {} for prefix in ["", *prefixes]}
    for name, width in widths.items():
        prefix = max(filter(name.startswith, fields), key=len)
        if name.removeprefix(prefix) not in ("valid", "ready", "clk", "rst", "now", "busy"):
            fields[prefix][name.removeprefix(prefix)] = width
    channels = tuple(
        Channel(prefix, is_input[f"{prefix}valid"], bit, fields[prefix])
        for bit, prefix in enumerate(prefixes, FIRST_CHANNEL_BIT)
    )
    straps = {name: width for name, width in fields[""].items() if is_input[name]}
    outputs = {name: width for name, width in fields[""].items() if not is_input[name]}
    return Pinout(module, channels, straps, outputs)
