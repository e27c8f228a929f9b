"""Lowers any schedule to each rank's subgraphs. It knows no algorithm by name.

`operations` turns steps into what one WQE or one message does, and orders them. `cost` estimates
their time, from which `slicing` picks the lanes and segments, and `choice` the algorithm. `flow`
gives each rank its WQEs with their dependencies, and `program` encodes those for given addresses.
"""

from msgengine.sw.compiler.choice import Task, compile_task
from msgengine.sw.compiler.links import Link
from msgengine.sw.compiler.program import Binding, Program

__all__ = ["Binding", "Link", "Program", "Task", "compile_task"]
