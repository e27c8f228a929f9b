"""The flat ports of one valid/ready channel."""

from typing import Any

from msgengine.tb.testkit.run import Run


class Channel:
    """`x_valid`, `x_ready` and `x_<field>` for the name `x`.

    The AXI spellings work too: `m_axi_ar` finds `m_axi_arvalid` and `m_axi_araddr`, and `s_axis`
    finds `s_axis_tvalid` and `s_axis_tdata`. Ports of a channel with a longer name are left out.
    """

    def __init__(self, run: Run, name: str) -> None:
        prefixes = [f"{name}_", name, f"{name}_t"]
        prefix = next((prefix for prefix in prefixes if f"{prefix}valid" in run.ports), None)
        if prefix is None:
            raise ValueError(f"the design has no channel called {name}")
        fields = [port.removeprefix(prefix) for port in run.ports if port.startswith(prefix)]
        others = tuple(
            field.removesuffix("valid")
            for field in fields
            if field != "valid" and field.endswith("valid") and f"{field[:-5]}ready" in fields
        )
        self.name = name
        self.fields = {
            field: run.dut[prefix + field] for field in fields if not field.startswith(others)
        }
        self.valid = self.fields.pop("valid")
        self._ready = self.fields.pop("ready", None)

    def is_valid(self) -> bool:
        """Whether an offer stands. Fails on X or Z."""
        return self._level(self.valid, "valid")

    def is_ready(self) -> bool:
        """Whether an offer would be taken, as it always is with no ready port. Fails on X or Z."""
        return self._ready is None or self._level(self._ready, "ready")

    def drive_ready(self, ready: bool) -> None:
        """Set the ready port, if there is one."""
        if self._ready is not None:
            self._ready.value = int(ready)

    @property
    def can_stall(self) -> bool:
        """Whether there is a ready port."""
        return self._ready is not None

    def bits(self) -> dict[str, str]:
        """The payload as text, in which unknown bits stay unknown."""
        return {field: str(port.value) for field, port in self.fields.items()}

    def read(self, field: str) -> int:
        """One field, unsigned. Fails on X or Z."""
        bits = str(self.fields[field].value)
        try:
            return int(bits, 2)
        except ValueError:
            raise AssertionError(f"{self.name}: {field} has unknown bits: {bits}") from None

    def _level(self, port: Any, role: str) -> bool:
        level = str(port.value)
        if level not in ("0", "1"):
            raise AssertionError(f"{self.name}: {role} is {level}")
        return level == "1"
