"""The program that elaborates a design from source in which faults are planted.

It rewrites modules of `hw` as they are imported, which is why it needs a process of its own. The
files on disk, and so the shipped RTL, know nothing of it.
"""

import ast
import json
import pickle
import pkgutil
import sys
from collections import defaultdict
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any
from unittest.mock import patch

from amaranth import Cat, ClockSignal, Instance, Signal, Value
from amaranth.back import verilog

import msgengine
from msgengine.tb.mutation.faults import plant
from msgengine.tb.mutation.sites import Mutant, sites

_PACKAGE = Path(msgengine.__file__).parent
_HOOK = "_planted"


class _Planter:
    def __init__(self, mutants: list[Mutant]) -> None:
        self.found: set[int] = set()
        self._mutants = {mutant.number: mutant for mutant in mutants}
        self._files = {str(_PACKAGE / mutant.file): mutant.file for mutant in mutants}
        self._selected = {number: Signal(name=f"mutant_{number}") for number in self._mutants}
        self._matters: defaultdict[int, list[Value]] = defaultdict(list)

    def rewritten(self, path: str) -> CodeType | None:
        """The module at `path`, with each chosen expression passed through a hook."""
        if path not in self._files:
            return None
        tree = ast.parse(Path(path).read_text(encoding="utf-8"))
        numbers: defaultdict[ast.AST, list[int]] = defaultdict(list)
        for node, mutant in sites(self._files[path], tree):
            if mutant.number in self._mutants:
                numbers[node].append(mutant.number)

        class Wrapper(ast.NodeTransformer):
            def visit(self, node: ast.AST) -> ast.AST:
                wrapped: Any = self.generic_visit(node)
                for number in numbers.get(node, ()):
                    hook = ast.Name(_HOOK, ast.Load())
                    wrapped = ast.Call(hook, [ast.Constant(number), wrapped], [])
                return ast.copy_location(wrapped, node)  # type: ignore[no-any-return]

        changed: Any = ast.fix_missing_locations(Wrapper().visit(tree))
        return compile(changed, path, "exec")

    def probe(self, number: int, original: Any) -> Any:
        """A hook that only notes which expressions are hardware."""
        if number not in self.found and self._plant(number, original):
            self.found.add(number)
        return original

    def mutate(self, number: int, original: Any) -> Any:
        """The hook that plants."""
        planted = self._plant(number, original)
        if planted is None:
            return original
        self._matters[number].append(planted[1])
        return planted[0]

    def add_selectors(self, fragment: Any) -> None:
        """Drive the selectors of the faults that were planted in this top-level module."""
        for number, matters in sorted(self._matters.items()):
            selector = Instance(
                "msgengine_mutant",
                p_NUMBER=number,
                i_clk=ClockSignal(),
                i_matters=Cat(matters).any(),
                o_selected=self._selected[number],
            )
            fragment.add_subfragment(selector, f"selector_{number}")
        self._matters.clear()

    def _plant(self, number: int, original: Any) -> tuple[Any, Value] | None:
        return plant(self._mutants[number].fault, original, self._selected[number])


def main() -> None:
    """Read a request on standard input. Print the Verilog, or the mutants that are hardware."""
    top, (factory, arguments), mutants, probing = pickle.load(sys.stdin.buffer)
    planter, load, convert = _Planter(mutants), SourceFileLoader.get_code, verilog.convert

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        return planter.rewritten(loader.path) or load(loader, name)

    def convert_with_selectors(fragment: Any, **options: Any) -> Any:
        planter.add_selectors(fragment)
        return "" if probing else convert(fragment, **options)

    with (
        patch.object(SourceFileLoader, "get_code", get_code),
        patch.object(verilog, "convert", convert_with_selectors),
        patch(f"builtins.{_HOOK}", planter.probe if probing else planter.mutate, create=True),
    ):
        from msgengine.hw.verilog import generate

        files = generate(pkgutil.resolve_name(factory)(*arguments), top)
    json.dump(sorted(planter.found) if probing else files, sys.stdout)


if __name__ == "__main__":
    main()
