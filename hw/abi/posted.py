"""Posted writes: 64-byte messages between the blocks of one chip.

Each is one AXI-Stream transfer, with the message in `tdata` and an `ADDRESS` in `tdest`. Writes
from one block to another arrive in order.
"""

from msgengine.hw.abi.format import LINE_BITS, Code, Field, Format
from msgengine.hw.abi.packet import (
    CONTEXT_FIELD,
    DESCRIPTOR,
    ENGINE_FIELD,
    FLAG_FIELDS,
    RECORD,
    SEQUENCE_BITS,
    SUBGRAPH_FIELD,
    WQE_INDEX_FIELD,
)
from msgengine.hw.abi.status import status_field
from msgengine.hw.abi.wqe import WQES, Opcode


class Target(Code):
    HOST = 1, "The host."
    DISPATCHER = 2, "The dispatcher; `queue` is a stream."
    ENGINE = 3, "An engine; `queue` is a context."
    NIC = 4, "A NIC's doorbell unit; `queue` is one of that NIC's QPs."
    PE = 5, "A processing element, which takes the completions of its own requests."


class Kind(Code):
    SUBMIT = 1, "Host to dispatcher: packets were added to a stream."
    RETIRED = 2, "Dispatcher to host: a copy of a record that is now in memory."
    LAUNCH = 3, "Dispatcher to engine: run a subgraph."
    ABORT = 4, "Dispatcher to engine: stop the context, if it runs. The data is ignored."
    DONE = 5, "Engine to dispatcher: a subgraph has stopped, with nothing in flight."
    REQUEST = 6, "To a doorbell unit: an RDMA WQE."
    FLUSH = 7, "To a doorbell unit: close the QP and flush its requests. The data is ignored."
    COMPLETION = 8, "From a doorbell unit: a request has ended."
    INDEX = 9, "To a doorbell unit: an RDMA WQE is in a ring in memory. The classic doorbell."


ADDRESS = Format(
    "address",
    32,
    "Where a posted write goes, and what it is.",
    (
        Field("queue", 0, 16, "Stream, context or QP within the block."),
        Field("unit", 16, 8, "Which engine, NIC or PE; 0 for the host and the dispatcher."),
        Field("target", 24, 4, "The kind of block.", Target),
        Field("kind", 28, 4, "The kind of message.", Kind),
    ),
)

_REPLY_TO = Field("reply_to", 448, ADDRESS.bits, "The whole address to post the answer to.")
_TAG = Field("tag", 480, 16, "Returned in the completion. An engine puts the window slot here.")

SUBMIT = Format(
    "submit",
    LINE_BITS,
    Kind.SUBMIT.description,
    (Field("tail", 0, SEQUENCE_BITS, "Number of the first packet not yet written."),),
)

LAUNCH = Format(
    "launch",
    LINE_BITS,
    "A subgraph's descriptor, with its position and reply address added.",
    (*DESCRIPTOR.fields, SUBGRAPH_FIELD, _REPLY_TO),
)

DONE = Format(
    "done",
    LINE_BITS,
    Kind.DONE.description,
    (
        status_field(0, "OK, or why the subgraph stopped early."),
        ENGINE_FIELD,
        CONTEXT_FIELD,
        SUBGRAPH_FIELD,
        WQE_INDEX_FIELD,
        *FLAG_FIELDS,
    ),
)

REQUEST = Format(
    "request",
    LINE_BITS,
    "An RDMA WQE, as it was in memory, with a reply address added. Writing it is the doorbell. "
    "Fields that its opcode lacks are zero.",
    (
        *WQES[Opcode.WRITE_IMM].fields,
        _REPLY_TO,
        _TAG,
    ),
)

INDEX = Format(
    "index",
    LINE_BITS,
    "Where an RDMA WQE is in the rings, and what is needed to answer if it cannot be read.",
    (
        Field("index", 0, 24, "The entry, counted in lines from the doorbell unit's `rings`."),
        Field("opcode", 24, 8, "The WQE's opcode. Only the completion of a fault uses it.", Opcode),
        Field("unwritten", 32, 1, "Memory answered the write of the entry with an error."),
        _REPLY_TO,
        _TAG,
    ),
)

COMPLETION = Format(
    "completion",
    LINE_BITS,
    Kind.COMPLETION.description,
    (
        status_field(0, "OK, or why the request failed."),
        Field("opcode", 8, 8, "The request's opcode.", Opcode),
        Field("tag", 16, 16, "The request's tag."),
        Field("has_imm", 32, 1, "A WRITE_IMM consumed this RECV."),
        Field("length", 64, 32, "Bytes sent or received; 0 on an error."),
        Field("imm", 96, 32, "The WRITE_IMM's value."),
    ),
)

MESSAGES = {
    Kind.SUBMIT: SUBMIT,
    Kind.RETIRED: RECORD,
    Kind.LAUNCH: LAUNCH,
    Kind.DONE: DONE,
    Kind.REQUEST: REQUEST,
    Kind.COMPLETION: COMPLETION,
    Kind.INDEX: INDEX,
}
"""The format of each kind that carries data."""
