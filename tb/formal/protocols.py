"""One checker a protocol. The same rules are proved of outputs and assumed of inputs."""

from typing import Any

from amaranth import Cat, Mux, Signal
from amaranth.hdl import ValueLike
from amaranth.utils import exact_log2

from msgengine.hw.lib.axi import BURST_INCR, PAGE_BYTES
from msgengine.tb.formal.harness import Conditions, Harness, implies, named

_FIELDS = "id addr len size burst lock data strb last resp dest user".split()  # noqa: SIM905


class Channel:
    """A valid-ready channel whose signals start with `prefix`, as `m_axis_t` or `m_axi_ar`."""

    def __init__(self, h: Harness, prefix: str, payload: ValueLike | None = None) -> None:
        self._h, self._prefix = h, prefix
        self.valid, self.ready = self["valid"], self["ready"]
        if payload is None:
            payload = Cat(self[name] for name in _FIELDS if prefix + name in h)
        self.fire = h.wire(self.valid & self.ready)
        self.stalled = h.past(self.valid & ~self.ready, f"{prefix}_stalled".replace(".", "_"))
        rules = {
            "no offer in the cycle after reset": h.begun | ~self.valid,
            "an offer stays until it is taken": implies(self.stalled, self.valid),
            "an offer does not change": implies(self.stalled, h.past(payload) == payload),
        }
        self.rules = named(prefix, rules)

    def __getitem__(self, field: str) -> Any:
        return self._h[self._prefix + field]


def address_rules(address: Channel, data_bytes: int) -> Conditions:
    size = exact_log2(data_bytes)
    first = address["addr"][size : exact_log2(PAGE_BYTES)]
    return {
        "bursts are INCR and as wide as the bus": implies(
            address.valid, address["burst"] == BURST_INCR, address["size"] == size
        ),
        "addresses are aligned to the bus": implies(address.valid, address["addr"][:size] == 0),
        "no burst crosses 4 KB": implies(address.valid, first + address["len"] < 1 << len(first)),
        "an exclusive access is one beat": implies(
            address.valid & address["lock"], address["len"] == 0
        ),
    }


class Reads:
    """The read channels of an AXI4 manager. `rules` are the manager's."""

    def __init__(self, h: Harness, port: str) -> None:
        self._h = h
        self.ar, self.r = Channel(h, f"{port}_ar"), Channel(h, f"{port}_r")
        bursts = address_rules(self.ar, len(self.r["data"]) // 8)
        self.rules = {**self.ar.rules, **named(f"{port}_ar", bursts)}

    def owed(self, identifier: int, most: int) -> Signal:
        """The beats that memory still has to give under an ID."""
        ar, r = self.ar, self.r
        beats = Signal(range(most + 1), name=f"beats_owed{identifier}")
        asked = Mux(ar.fire & (ar["id"] == identifier), ar["len"] + 1, 0)
        self._h.m.d.sync += beats.eq(beats + asked - (r.fire & (r["id"] == identifier)))
        return beats


class Writes:
    """The write channels of an AXI4 manager. `rules` are the manager's.

    A burst's address or its data may end first, and `lead` is by how many bursts the addresses are
    ahead, at `most`. For one arbitrary burst, `watched`, the first leaves a `length` to be matched.
    """

    def __init__(self, h: Harness, port: str, most: int = 1) -> None:
        self.aw, self.w = aw, w = Channel(h, f"{port}_aw"), Channel(h, f"{port}_w")
        m, bits = h.m, most.bit_length() + 1
        self.watched = watched = h.arbitrary(bits, f"{port}_watched_burst")
        self.addressed = addressed = Signal(bits, name=f"{port}_bursts_addressed")
        self.written = written = Signal(bits, name=f"{port}_bursts_written")
        self.beats = beats = Signal(8, name=f"{port}_earlier_beats")
        self.length = length = Signal(8, name=f"{port}_watched_length")
        self.lead = lead = h.wire((addressed - written)[:bits].as_signed(), f"{port}_lead")
        ends = h.wire(w.fire & w["last"])
        m.d.sync += [addressed.eq(addressed + aw.fire), written.eq(written + ends)]
        with m.If(w.fire):
            m.d.sync += beats.eq(Mux(w["last"], 0, beats + 1))
        with m.If(aw.fire & (addressed == watched) & (lead >= 0)):
            m.d.sync += length.eq(aw["len"])
        with m.If(ends & (written == watched) & (lead <= 0)):
            m.d.sync += length.eq(beats)
        announced = h.wire(Mux(lead > 0, length, aw["len"]))
        is_announced = (written == watched) & ((lead > 0) | (lead == 0) & aw.valid)
        rules = {
            "addresses and data stay close": (lead <= most) & (lead >= -most),
            "WLAST marks a burst's last beat": implies(
                w.valid & is_announced, beats <= announced, w["last"] == (beats == announced)
            ),
            "AWLEN fits data that went ahead": implies(
                aw.valid & (addressed == watched) & (lead < 0), aw["len"] == length
            ),
        }
        bursts = named(f"{port}_aw", address_rules(aw, len(w["strb"])))
        self.rules = {**aw.rules, **w.rules, **bursts, **named(port, rules)}

    def single_beats(self, address_ahead: ValueLike, data_ahead: ValueLike) -> Conditions:
        """This checker's state, for a manager that writes one beat at a time."""
        return {
            "bursts have one beat": Cat(self.beats, self.length) == 0,
            "the lead is that of the open write": self.lead == Cat(address_ahead) - Cat(data_ahead),
        }


class Registers:
    """An AXI4-Lite subordinate, whose `rules` hold whatever its manager does."""

    def __init__(self, h: Harness, port: str = "s_axil") -> None:
        ar, r, aw, w, b = (Channel(h, f"{port}_{name}") for name in ("ar", "r", "aw", "w", "b"))
        self.r, self.b = r, b
        self.rules: dict[str, ValueLike] = {**r.rules, **b.rules}
        self.open: dict[str, Signal] = {}
        for name, request, response in (("ar", ar, r), ("aw", aw, b), ("w", w, b)):
            self.open[name] = waiting = Signal(name=f"{port}_{name}_unanswered")
            h.m.d.sync += waiting.eq(request.fire | waiting & ~response.fire)
            self.rules |= {
                f"{port}: a response follows its {name}": implies(response.valid, waiting),
                f"{port}: one {name} at a time": implies(request.fire, ~waiting),
            }
        self.rules[f"{port}: no EXOKAY"] = (r["resp"] != 1) & (b["resp"] != 1)
