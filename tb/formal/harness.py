"""States what is to be proved of a design. A harness watches its signals and drives none."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.back import rtlil  # type: ignore[attr-defined]
from amaranth.hdl import ShapeLike, ValueLike
from amaranth.lib import data

from msgengine.sw.errors import ToolError
from msgengine.tb.build import Design
from msgengine.tb.formal.circuit import Circuit, circuit_of

Conditions = Mapping[str, ValueLike]
"""What holds in every cycle, by the words that a failure is reported with."""

Names = Sequence[str]

_SCOPE = "harness."


@dataclass(frozen=True)
class Method:
    """A search of the first `cycles` after reset and, unless bounded, induction over as many."""

    cycles: int
    is_bounded: bool

    def __str__(self) -> str:
        return f"bounded, {self.cycles} cycles" if self.is_bounded else f"{self.cycles}-induction"


def induction(cycles: int) -> Method:
    return Method(cycles, is_bounded=False)


def bounded(cycles: int) -> Method:
    return Method(cycles, is_bounded=True)


INDUCTION = induction(1)


@dataclass(frozen=True)
class Stuck:
    """A planted fault: a signal of the design, or one bit of it, is stuck at `value`."""

    signal: str
    value: int
    bit: int | None = None

    def __str__(self) -> str:
        return f"{self.signal}{'' if self.bit is None else f'[{self.bit}]'}={self.value}"


@dataclass(frozen=True)
class Claim:
    """`given` names the assumptions and earlier claims that its proof may use. A lemma has neither
    cover nor faults: it is there to make another claim provable."""

    name: str
    labels: tuple[str, ...]
    given: tuple[str, ...]
    method: Method
    has_cover: bool
    faults: tuple[Stuck, ...]


class Harness:
    """`harness[name]` is the design's signal of that name. Helper state goes into `m`."""

    def __init__(self, name: str, design: Design, opaque: tuple[str, ...] = ()) -> None:
        self.name = name
        self.design = circuit_of(design.files(), design.top, opaque)
        self.m = Module()
        self.m._MustUse__silence = True  # it may only be listed
        self.assumptions: list[str] = []
        self.claims: dict[str, Claim] = {}
        self.cuts: list[str] = []
        self._narrowed: list[tuple[Names, Names, dict[int, int]]] = []
        self._steered: set[str] = set()
        self._probes: dict[str, Signal] = {}
        self._outputs: list[Signal] = []
        self.begun = self.past(1)

    def __contains__(self, name: str) -> bool:
        return name in self.design.signals

    def __getitem__(self, name: str) -> Any:
        if name not in self._probes:
            self._probes[name] = Signal(len(self.bits(name)), name=f"_{len(self._probes)}_probe")
        return self._probes[name]

    def bits(self, name: str) -> list[int]:
        if name not in self:
            raise ToolError(f"the harness {self.name} names {name}, which its design lacks")
        return self.design.signals[name]

    def view(self, layout: data.Layout, name: str) -> Any:
        return data.View(layout, self[name])

    def wire(self, value: ValueLike, name: str = "_wire_") -> Any:
        """`value`, built once however often it is used."""
        signal = Signal(Value.cast(value).shape(), name=name)
        self.m.d.comb += signal.eq(value)
        return signal

    def past(self, value: ValueLike, name: str = "_past_") -> Any:
        """`value` in the cycle before; zero in the first."""
        return self.latest(value, 1, name)

    def latest(self, value: ValueLike, when: ValueLike, name: str) -> Any:
        """`value` in the latest earlier cycle with `when`; zero until then."""
        signal = Signal(Value.cast(value).shape(), name=name)
        with self.m.If(when):
            self.m.d.sync += signal.eq(value)
        return signal

    def arbitrary(self, shape: ShapeLike, name: str) -> Any:
        """A constant that the solver chooses, so what is proved holds for each of its values."""
        signal = Signal(shape, name=name, reset_less=True)
        self.m.d.sync += signal.eq(signal)
        return signal

    def cut(self, *names: str) -> None:
        """Let these signals take any value at any time. That only adds behaviours."""
        self.cuts += names

    def narrow(
        self, name: str, free: int = 0, value: int = 0, *, only: Names = (), but: Names = ()
    ) -> None:
        """For covers and faults alone, hold an input at `value`, except for the bits in `free`.

        That goes for the claims in `only`, or else for all that are not in `but`.
        """
        held = {}
        for n, bit in enumerate(self.bits(name)):
            if bit >> 1 in self.design.gates or bit >> 1 in self.design.registers:
                raise ValueError(f"{name} is no input, so holding it would add behaviours")
            if not free >> n & 1:
                held[bit >> 1] = (value >> n ^ bit) & 1
        self._narrowed.append((only, but, held))

    def steer(self, claim: str, *conditions: ValueLike) -> None:
        """For one claim's cover and faults alone, take only traces that keep `conditions`."""
        self._steered.add(claim)
        self._output(f"{claim}_steering", conditions)

    def held_for(self, claim: Claim) -> dict[int, int]:
        """The value of each node that is narrowed."""
        values: dict[int, int] = {}
        for only, but, held in self._narrowed:
            if claim.name in only if only else claim.name not in but:
                values |= held
        return values

    def assume(self, name: str, conditions: Conditions) -> None:
        self.assumptions.append(name)
        self._output(name, conditions.values())

    def lemma(
        self, name: str, conditions: Conditions, given: Names = (), by: Method = INDUCTION
    ) -> None:
        self._add(Claim(name, (*conditions,), (*given,), by, False, ()), conditions)

    def prove(
        self,
        name: str,
        conditions: Conditions,
        given: Names = (),
        by: Method = INDUCTION,
        *,
        cover: ValueLike,
        faults: Sequence[Stuck],
    ) -> None:
        """`cover` has to be reachable, and each of the `faults` has to break the conditions."""
        self._add(Claim(name, (*conditions,), (*given,), by, True, (*faults,)), conditions)
        self._output(f"{name}_cover", [cover])

    def _add(self, claim: Claim, conditions: Conditions) -> None:
        if claim.name in (*self.claims, *self.assumptions):
            raise ValueError(f"{claim.name} is stated twice")
        for name in set(claim.given) - set(self.assumptions):
            if name not in self.claims:  # so no argument can run in a circle
                raise ValueError(f"{claim.name} is given {name}, which is not stated before it")
        self.claims[claim.name] = claim
        self._output(claim.name, conditions.values())

    def rests_on(self, claim: Claim) -> set[str]:
        """The assumptions and claims that a proof uses, directly or not."""
        earlier = (self.claims[name] for name in claim.given if name in self.claims)
        return set(claim.given).union(*map(self.rests_on, earlier))

    def assumed_by(self, claim: Claim) -> list[str]:
        """What a trace has to keep, to show the claim's cover or a fault."""
        used = self.rests_on(claim)
        steering = [f"{claim.name}_steering"] if claim.name in self._steered else []
        return [name for name in self.assumptions if name in used] + steering

    def _output(self, name: str, conditions: Iterable[ValueLike]) -> None:
        bits = Cat(Value.cast(condition).bool() for condition in conditions)
        self._outputs.append(self.wire(bits, f"is_{name}"))

    def joined(self) -> Circuit:
        """The design and this harness as one circuit, in which `output` finds the conditions."""
        module, ports = f"harness_{self.name}", [*self._probes.values(), *self._outputs]
        text = rtlil.convert(self.m, name=module, ports=ports, emit_src=False)
        circuit = self.design.beside(circuit_of({"harness.il": text}, module), _SCOPE)
        for name, probe in self._probes.items():
            for bit, source in zip(
                circuit.signals[_SCOPE + probe.name], self.bits(name), strict=True
            ):
                circuit.tie(bit, source)
        return circuit


def output(circuit: Circuit, name: str) -> list[int]:
    """A literal for each condition of an assumption, a claim or a cover."""
    return circuit.signals[f"{_SCOPE}is_{name}"]


def implies(premise: ValueLike, *conclusions: ValueLike) -> Value:
    return ~Value.cast(premise).bool() | every(conclusions)


def every(conditions: Iterable[ValueLike]) -> Value:
    return Cat(Value.cast(condition).bool() for condition in conditions).all()


def ones(bits: Iterable[ValueLike]) -> Value:
    """How many of `bits` are set."""
    values = [Value.cast(bit) for bit in bits]
    if len(values) < 2:
        return Cat(values)
    half = len(values) // 2
    return ones(values[:half]) + ones(values[half:])


def partition(whole: ValueLike, parts: Iterable[ValueLike]) -> Value:
    """Each bit that is set in `whole` is set in just one of `parts`, and no other bit is."""
    covered: Value = Const(0)
    overlap: Value = Const(0)
    for part in map(Value.cast, parts):
        covered, overlap = covered | part, overlap | (covered & part).any()
    return every([~overlap, covered == whole])


def named(prefix: str, conditions: Conditions) -> dict[str, ValueLike]:
    return {f"{prefix}: {label}": condition for label, condition in conditions.items()}
