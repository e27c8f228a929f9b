"""Lowers any schedule to each rank's subgraphs.

`operations` turns steps into what one WQE or one message does, and orders them. `flow` gives each
rank its WQEs with their dependencies. Neither knows a size: `program` adds lengths, slices the work
over engines and NICs, and encodes it once the addresses are known.
"""

from msgengine.sw.compiler.program import Binding, Link, Program, compile_schedule

__all__ = ["Binding", "Link", "Program", "compile_schedule"]
