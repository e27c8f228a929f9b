"""What proofs need to know of the parts in `hw.lib`."""

from typing import Any

from amaranth import Array, Cat, Mux, Value
from amaranth.lib import data

from msgengine.tb.formal.harness import Conditions, Harness, Stuck, implies, named, ones
from msgengine.tb.formal.protocols import Channel, Registers


class QueueState:
    """The contents of the `Queue` or `SramQueue` at `path`. `sound` is inductive by itself."""

    def __init__(self, h: Harness, path: str, layout: data.Layout | None = None) -> None:
        self._h, self._layout = h, layout
        in_ram = f"{path}.stored" in h
        names = ("fifo.level", "fifo.consume", "fifo.produce", "fifo.storage")
        names = ("stored", "ram.read_addr", "ram.write_addr", "ram.rows") if in_ram else names
        self.stored, self._first, free = (h[f"{path}.{name}"] for name in names[:3])
        rows = f"{path}.{names[3]}"
        self._rows = [*h[rows]] if rows in h else []  # rows of one bit read as one signal
        while f"{rows}[{len(self._rows)}]" in h:
            self._rows.append(h[f"{rows}[{len(self._rows)}]"])
        self._front = [(h[f"{path}.o__valid"], h[f"{path}.ram.read_data"])] if in_ram else []
        self.level = h.wire(self.stored + sum(valid for valid, _ in self._front))
        depth = len(self._rows)
        sound = (self.stored <= depth) & (self._first < depth) & (free == self._row(self.stored))
        self.sound = {f"{path}: pointers and level agree": sound}
        self.never_full = {
            f"{path}: what arrives finds room": implies(h[f"{path}.i__valid"], self.stored < depth)
        }

    def _row(self, offset: Value | int) -> Value:
        row, depth = self._h.wire(self._first + offset), len(self._rows)
        return Mux(row >= depth, row - depth, row)

    def _typed(self, items: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
        wire, layout = self._h.wire, self._layout
        return [
            (wire(valid), layout(wire(item)) if layout else wire(item)) for valid, item in items
        ]

    def in_order(self) -> list[tuple[Any, Any]]:
        """Whether each place holds an item, and the item, oldest first."""
        rows = Array(self._rows)
        behind = [(self.stored > n, rows[self._row(n)]) for n in range(len(rows))]
        return self._typed(self._front + behind)

    def places(self) -> list[Any]:
        """How many items are ahead of each of `as_stored`."""
        first, depth = self._first, len(self._rows)
        shown = sum(valid for valid, _ in self._front)
        rows = (Mux(first > n, n + depth - first, n - first) + shown for n in range(depth))
        return [0] * len(self._front) + [self._h.wire(n[: len(self.stored)]) for n in rows]

    def as_stored(self) -> list[tuple[Any, Any]]:
        """The same in no order, which is easier on the solver."""
        first, depth = self._first, len(self._rows)
        behind = [
            (Mux(first > n, n + depth - first, n - first) < self.stored, row)
            for n, row in enumerate(self._rows)
        ]
        return self._typed(self._front + behind)


def prove_registers(h: Harness, path: str) -> None:
    """The AXI4-Lite rules, for a top whose `RegisterFile` is at `path`."""
    port = Registers(h)
    reading = ones([*h[f"{path}.read_delay"], port.r.valid])
    address, value, writing = (h[f"{path}.{n}"] for n in ("has_address", "has_value", "writing"))
    state = {
        "a read is in one stage": reading == port.open["ar"],
        "both halves of a write are kept": Cat(address, value)
        == Cat(port.open["aw"], port.open["w"]),
        "a write is in one stage": ones([writing, port.b.valid]) <= (address & value),
    }
    h.prove(
        "axi_lite",
        {**port.rules, **named(path, state)},
        cover=port.r.stalled & port.r.fire & port.b.stalled & port.b.fire,
        faults=[Stuck("s_axil_arready", 1)],
    )


def stays_awake(h: Harness, *outputs: Channel) -> Conditions:
    """The part of the sleep contract that keeps a transfer from losing its clock edge."""
    return {
        "`busy` is high while an output is valid": implies(Cat(o.valid for o in outputs), h["busy"])
    }
