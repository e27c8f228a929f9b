"""What each fault makes of an Amaranth expression."""

from typing import Any

from amaranth import Const, Mux, Value
from amaranth.hdl import ValueCastable
from amaranth.hdl._ast import Assign, Operator

from msgengine.tb.mutation.sites import Fault

_OTHER = {"&": "|", "|": "&", "^": "|", "+": "-", "-": "+", "*": "+", "r|": "r&", "r&": "r|"}
_OTHER |= {"==": "!=", "!=": "==", "<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_LEFT_OUT = ("~", "<<", ">>")


def plant(fault: Fault, original: Any, selected: Value) -> tuple[Any, Value] | None:
    """`original`, but faulty while `selected`; and whether the fault would change its value.

    None if it is not hardware: a sum of Python's numbers looks the same in the source.
    """
    if fault is Fault.LOST:
        if not isinstance(original, Assign) or not len(original.lhs):
            return None
        right, bits = original.rhs, len(original.lhs)
        wrong = int(isinstance(right, Const) and right.value == 0)
        return original.lhs.eq(Mux(selected, wrong, right)), _resized(right, bits) != wrong
    if not isinstance(original, Value | ValueCastable) or isinstance(original, Const):
        return None
    if fault is Fault.OPERATOR:
        other = _with_other_operator(original)
        if other is None:
            return None
        return Mux(selected, other, original), other != original
    true = Value.cast(original).bool()
    instead = {Fault.NEVER: Const(0), Fault.ALWAYS: Const(1), Fault.NEGATED: ~true}[fault]
    return Mux(selected, instead, true), instead != true


def _with_other_operator(original: Any) -> Value | None:
    if not isinstance(original, Operator):
        return None
    node: Any = original
    operator, operands = node.operator, list(node.operands)
    reduces_one_bit = operator.startswith("r") and len(operands[0]) <= 1
    if reduces_one_bit or all(isinstance(operand, Const) for operand in operands):
        return None
    if operator in _LEFT_OUT:
        other = _resized(operands[0], len(original))
    elif operator in _OTHER:
        other = _resized(Operator(_OTHER[operator], operands), len(original))
    else:
        return None
    return other.as_signed() if original.shape().signed else other


def _resized(value: Value, bits: int) -> Value:
    return (value | Const(0, bits))[:bits]
