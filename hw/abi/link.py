"""The link between a doorbell unit and its NIC's RDMA transport.

The doorbell unit owns every queue. The transport sends commands on one AXI-Stream; they take
effect in order. Answers come back, in the order in which things happened, on another: `tuser` is
an `ANSWER`, and `tdata` is the `posted.REQUEST` that a SEND or RECV answer hands over. Neither side
needs an answer within a fixed time, so any delay may be put between them.

Each QP has a send queue (SEND, WRITE, WRITE_IMM) and a receive queue. A request is *waiting* until
it is handed over, then *taken* until it is completed. A send queue can be *held*, and hands over
nothing while it is. QPs are closed after reset; a request for a closed QP completes as QP_CLOSED.
"""

from msgengine.hw.abi.format import Code, Field, Format
from msgengine.hw.abi.status import status_field


class Command(Code):
    OPEN = 1, "Open a closed QP, empty and not held."
    CLOSE = 2, "Close the QP and complete all its requests as FLUSHED. Always answered by CLOSED."
    PULL_SEND = 3, "Allow one more SEND answer, from any QP, now or later. At most 255 may be owed."
    RESUME = 4, "Stop holding the send queue."
    REWIND = 5, "Hold the send queue, and make its taken requests wait again. Answered by REWOUND."
    PULL_RECV = 6, "Ask for the oldest waiting RECV. Always answered, by RECV or NO_RECV."
    COMPLETE_SEND = 7, "Complete the send queue's oldest taken request."
    COMPLETE_RECV = 8, "Complete the oldest taken RECV."


class Answer(Code):
    SEND = 1, "A send queue's oldest waiting request; that queue is now held. QPs take turns."
    RECV = 2, "The QP's oldest waiting RECV."
    NO_RECV = 3, "No RECV waits. If the QP is open, RECV_POSTED follows once, when one comes."
    RECV_POSTED = 4, "A RECV has come since the QP's last NO_RECV."
    REWOUND = 5, "SEND answers for this QP start again from its oldest request."
    FLUSH_WANTED = 6, "An open QP got a FLUSH. The transport stops its DMA, then sends CLOSE."
    CLOSED = 7, "No later answer is about what the QP held before."


_QP = Field("qp", 16, 16, "One of this NIC's QPs.")

COMMAND = Format(
    "link_command",
    128,
    "From the transport. One that makes no sense in the QP's state changes nothing.",
    (
        Field("command", 0, 4, "What to do.", Command),
        status_field(8, "For COMPLETE_SEND and COMPLETE_RECV: the completion's status."),
        _QP,
        Field("has_imm", 32, 1, "For COMPLETE_RECV: the completion's has_imm."),
        Field("length", 64, 32, "For COMPLETE_SEND and COMPLETE_RECV: the completion's length."),
        Field("imm", 96, 32, "For COMPLETE_RECV: the completion's imm."),
    ),
)

ANSWER = Format(
    "link_answer",
    32,
    "From the doorbell unit.",
    (Field("answer", 0, 4, "What happened.", Answer), _QP),
)
