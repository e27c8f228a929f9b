"""The places in the Amaranth source where a fault can be planted."""

import ast
import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum


class Fault(Enum):
    """The usual slips of the pen. The values are how reports and the survivors' list name them."""

    OPERATOR = "another operator"
    NEVER = "never true"
    ALWAYS = "always true"
    NEGATED = "negated"
    LOST = "value lost"


@dataclass(frozen=True)
class Mutant:
    """One fault in one expression, in every instance that is made from it.

    It is named by its text and not its line, so it stays the same when other code changes.
    """

    file: str
    function: str
    code: str
    fault: Fault
    occurrence: int  # among the same text in that function
    line: int = field(compare=False, default=0)

    @property
    def name(self) -> str:
        again = f" #{self.occurrence + 1}" if self.occurrence else ""
        return f"{self.file} {self.function}: {self.code}{again}: {self.fault.value}"

    @property
    def number(self) -> int:
        """What selects it at run time. 0 selects none."""
        return 1 + self.rank("number") % (2**31 - 1)

    def rank(self, seed: object) -> int:
        """Its place in the draw of that seed."""
        return int.from_bytes(hashlib.sha256(f"{seed}/{self.name}".encode()).digest()[:8])


def sites(file: str, tree: ast.Module) -> Iterator[tuple[ast.expr, Mutant]]:
    """Each expression that may describe hardware, with each fault that it could have."""
    seen = Counter[tuple[str, str, Fault]]()
    for function, node in _nodes(tree, ""):
        for target, fault in _faults(node):
            key = function, ast.unparse(target), fault
            yield target, Mutant(file, *key, seen[key], target.lineno)
            seen[key] += 1


def _nodes(parent: ast.AST, function: str) -> Iterator[tuple[str, ast.AST]]:
    """Children come first, so that a fault in a whole condition wraps those inside it."""
    for node in ast.iter_child_nodes(parent):
        yield from _nodes(node, node.name if isinstance(node, ast.FunctionDef) else function)
        if function:
            yield function, node


def _faults(node: ast.AST) -> list[tuple[ast.expr, Fault]]:
    match node:
        case ast.BinOp() | ast.Compare() | ast.UnaryOp(op=ast.Invert()):
            return [(node, Fault.OPERATOR)]
        case ast.Call(func=ast.Attribute(attr="any" | "all"), args=[]):
            return [(node, Fault.OPERATOR)]
        case ast.Call(func=ast.Attribute(attr="eq")):
            return [(node, Fault.LOST)]
        case ast.Call(func=ast.Attribute(attr="If" | "Elif"), args=[condition]):
            return [(condition, Fault.NEVER), (condition, Fault.ALWAYS)]
        case ast.Call(func=ast.Name(id="Mux"), args=[condition, _, _]):
            return [(condition, Fault.NEGATED)]
    return []
