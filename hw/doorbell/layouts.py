"""What the parts of the doorbell unit pass to each other."""

from amaranth import Cat, Value
from amaranth.lib import data, enum, stream

from msgengine.hw.abi import link, posted
from msgengine.hw.config import Config
from msgengine.hw.lib.arbiter import index_bits
from msgengine.hw.lib.layout import layout_of, pack

LINK_COMMANDS = stream.Signature(data.StructLayout({"data": layout_of(link.COMMAND)}))
LINK_ANSWERS = stream.Signature(
    data.StructLayout({"data": layout_of(posted.REQUEST), "user": layout_of(link.ANSWER)})
)

QP_BITS = link.COMMAND["qp"].width

STORED_REQUEST = data.StructLayout({field.name: field.width for field in posted.REQUEST.fields})
"""A request without its reserved bits, which would take two fifths of the store."""

RESULT = data.StructLayout(
    {name: posted.COMPLETION[name].width for name in ("status", "has_imm", "length", "imm")}
)
"""The part of a completion that does not come from the request."""

OUTCOME = data.StructLayout(
    {
        "stored": 1,
        "taken": 1,
        "completed": 1,
        "closed": 1,
        "dropped": 1,
        "qp": QP_BITS,
        "result": RESULT,
    }
)
"""What one operation did. The request that it concerns is at the store's output."""

ROOM = data.StructLayout({"answer": 1, "notice": 1, "completion": 1})
"""Which outputs can take one more item, even if the operation now executing adds one too.

A notice is an answer that nobody asked for: RECV_POSTED or FLUSH_WANTED.
"""


class Action(enum.Enum, shape=4):
    """The link's commands, and what else can happen to a QP."""

    NONSENSE = 0
    STORE = 1
    FLUSH = 2
    TAKE_SEND = 3
    OPEN = 4
    CLOSE = 5
    PULL_SEND = 6
    RESUME = 7
    REWIND = 8
    PULL_RECV = 9
    COMPLETE = 10


def entry_bits(config: Config) -> int:
    return index_bits(config.doorbell_entries)


def operation_layout(config: Config) -> data.StructLayout:
    """`receive` picks the QP's queue. A STORE has an `entry`, and a status if it is illegal."""
    return data.StructLayout(
        {
            "action": Action,
            "qp": QP_BITS,
            "receive": 1,
            "entry": entry_bits(config),
            "result": RESULT,
        }
    )


def squeeze(request: Value) -> Value:
    """From a `posted.REQUEST` to a `STORED_REQUEST`."""
    return Cat(request[field.lsb : field.lsb + field.width] for field in posted.REQUEST.fields)


def expand(stored: data.View) -> Value:
    """From a `STORED_REQUEST` to a `posted.REQUEST`."""
    return pack(posted.REQUEST, **{name: stored[name] for name in STORED_REQUEST.members})
