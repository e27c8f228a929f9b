"""The RDMA transport of every NIC, and the switch between them: one event-driven model.

A client owns the doorbell units, and carries the words of `hw.abi.link` to and from them:

    def on_command(cycle, rank, nic, command):        # a link.COMMAND word, due in `cycle`
        queues[rank][nic].append(command)             # hand over in order, after any delay

    transport = Transport(topology, memories, on_command)
    transport.add_region(rank, region)
    transport.connect(end, peer, epoch)               # once for each end; then run until `settled`
    while ...:
        cycle = min(transport.next_cycle, ...)        # None: the transport has nothing to do
        transport.run_until(cycle)                    # moves bytes, and calls on_command
        transport.answer(cycle, rank, nic, tuser, tdata)  # for each answer of a doorbell unit

`answer` only makes a note, so it may be called from inside `on_command`. The transport acts on it
`lookahead` cycles later. A client may therefore run its doorbell units that far without the
transport, and give the answers of different NICs in any order, with no change to any cycle count.
docs/simulators.md describes the protocol and its timing.
"""

from msgengine.tb.models.transport.transport import Transport

__all__ = ["Transport"]
