"""The event port of each top, from which traces are made.

`events` has one 64-bit lane for each `Lane`, lowest first, because all four can happen in one
cycle. It cannot be stalled and affects nothing. A NOP completes as it issues, with no second
event.

| Lane       | Engine               | Doorbell unit        | Dispatcher                  |
|------------|----------------------|----------------------|-----------------------------|
| LAUNCH     | a subgraph starts    | a request is stored  | a packet starts             |
| ISSUE      | a WQE issues         | a request is taken   | a subgraph is launched      |
| COMPLETION | a WQE completes      | a request completes  | a subgraph is done          |
| DONE       | a subgraph has ended | a QP is closed       | a packet's record is stored |
"""

from msgengine.hw.abi.format import Code, Field, Format
from msgengine.hw.abi.status import status_field
from msgengine.hw.abi.wqe import INDEX_BITS, Opcode


class Lane(Code):
    LAUNCH = 0, "Work arrives."
    ISSUE = 1, "A piece of it starts."
    COMPLETION = 2, "A piece of it ends."
    DONE = 3, "It ends, with or without an error."


EVENT = Format(
    "event",
    64,
    "One lane of the event port. Fields that do not apply are 0.",
    (
        Field("valid", 0, 1, "The event happens in this cycle. Other fields mean nothing if not."),
        Field("overflow", 1, 1, "On an engine's COMPLETION lane: the REDUCE raised this flag."),
        Field("invalid", 2, 1, "On an engine's COMPLETION lane: the REDUCE raised this flag."),
        status_field(8, "On the COMPLETION and DONE lanes: how it ended."),
        Field("queue", 16, 16, "Context, QP or stream."),
        Field("opcode", 32, 8, "Of the WQE; an engine gives it on the ISSUE lane only.", Opcode),
        Field("index", 40, INDEX_BITS, "WQE index, request tag, or subgraph or packet number."),
    ),
)
