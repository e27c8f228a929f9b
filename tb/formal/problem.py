"""The part of a circuit that one question depends on, in the form that the solver reads."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce

from msgengine.tb.formal.circuit import FALSE, TRUE, Circuit


class Problem:
    """A circuit of its own, whose registers all start at zero. Parts are copied as they are used.

    `forced` nodes are constants, or free if None. Registers that `starts` leaves out start with
    any value. Nodes are numbered in the order of their use, so an edit elsewhere in the design
    changes neither the problem nor its cached verdict.
    """

    def __init__(
        self, source: Circuit, forced: Mapping[int, int | None], starts: Mapping[int, int]
    ) -> None:
        self._source, self._forced, self._starts = source, forced, starts
        self._own = Circuit()
        self._inputs: list[int] = []
        self._copies = {0: FALSE}
        self._known: dict[tuple[int, int], int] = {}
        self._unwired: list[tuple[int, int]] = []
        self._begun = self.delayed(TRUE)

    def both(self, a: int, b: int) -> int:
        if a < b:
            a, b = b, a
        if b == FALSE or a == b ^ 1:
            return FALSE
        if b in (TRUE, a):
            return a
        if (a, b) not in self._known:
            self._known[a, b] = self._own.both(a, b)
        return self._known[a, b]

    def every(self, literals: Iterable[int]) -> int:
        return reduce(self.both, literals, TRUE)

    def delayed(self, literal: int) -> int:
        """False in the first cycle."""
        register = self._own.new()
        self._own.registers[register >> 1] = literal
        return register

    def so_far(self, literal: int) -> int:
        """Whether `literal` has been true in every cycle, this one included."""
        broken = self.delayed(FALSE)
        holds = self.both(literal, broken ^ 1)
        self._own.registers[broken >> 1] = holds ^ 1
        return holds

    def _reach_back(self, cycles: int) -> None:
        """Wire up the registers that can matter within `cycles` cycles."""
        for _ in range(cycles - 1):
            unwired, self._unwired = self._unwired, []
            for register, after in unwired:
                self._own.registers[register >> 1] = self.copy(after)

    def copy(self, literal: int) -> int:
        """This problem's literal for one of the source."""
        copies, gates, stack = self._copies, self._source.gates, [literal >> 1]
        while stack:
            node = stack[-1]
            if node in copies:
                stack.pop()
            elif node in self._forced or node not in gates:
                copies[node] = self._leaf(node)
            else:
                a, b = gates[node]
                if a >> 1 not in copies:
                    stack.append(a >> 1)
                elif (first := copies[a >> 1] ^ a & 1) == FALSE:
                    copies[node] = FALSE
                elif b >> 1 not in copies:
                    stack.append(b >> 1)
                else:
                    copies[node] = self.both(first, copies[b >> 1] ^ b & 1)
                if len(stack) > self._source.nodes:
                    raise ValueError("the design has a combinational loop")
        return copies[literal >> 1] ^ literal & 1

    def _leaf(self, node: int) -> int:
        if (constant := self._forced.get(node)) is not None:
            return constant
        if node in self._forced or node not in self._source.registers:
            return self._free()
        start = self._starts.get(node)
        register = self.delayed(FALSE)
        self._unwired.append((register, self._source.registers[node] ^ (start or 0)))
        if start is not None:
            return register ^ start
        kept, chosen = self.both(self._begun, register), self.both(self._begun ^ 1, self._free())
        return self.both(kept ^ 1, chosen ^ 1) ^ 1

    def _free(self) -> int:
        literal = self._own.new()
        self._inputs.append(literal >> 1)
        return literal

    def aiger(self, outputs: Sequence[int], cycles: int) -> bytes:
        """The problem in binary AIGER, good for its first `cycles` cycles."""
        self._reach_back(cycles)
        own = self._own
        order = [0, *self._inputs, *own.registers, *own.gates]
        numbers = {node: 2 * number for number, node in enumerate(order)}

        def renamed(literal: int) -> int:
            return numbers[literal >> 1] | literal & 1

        sizes = len(order) - 1, len(self._inputs), len(own.registers), len(outputs), len(own.gates)
        lines = [" ".join(map(str, ("aig", *sizes)))]
        lines += [str(renamed(literal)) for literal in (*own.registers.values(), *outputs)]
        encoded = bytearray("\n".join(lines).encode() + b"\n")
        for node, inputs in own.gates.items():
            low, high = sorted(map(renamed, inputs))
            for step in (numbers[node] - high, high - low):
                while step > 0x7F:
                    encoded.append(step & 0x7F | 0x80)
                    step >>= 7
                encoded.append(step)
        return bytes(encoded)

    def replay(self, cycles: Sequence[str]) -> Iterator[dict[str, int]]:
        """Every signal of the source, in each cycle of a witness. Inputs that it lacks are 0."""
        signals = {name: [*map(self.copy, bits)] for name, bits in self._source.signals.items()}
        self._reach_back(len(cycles))
        own = self._own
        state = dict.fromkeys(own.registers, 0)
        for inputs in cycles:
            values = [0, 1] * own.nodes
            for node, value in (*zip(self._inputs, map(int, inputs), strict=False), *state.items()):
                values[2 * node : 2 * node + 2] = value, value ^ 1
            for node, (a, b) in own.gates.items():
                if values[a] and values[b]:
                    values[2 * node : 2 * node + 2] = 1, 0
            state = {node: values[after] for node, after in own.registers.items()}
            yield {
                name: sum(values[bit] << n for n, bit in enumerate(bits))
                for name, bits in signals.items()
            }
