"""One shot: every output is made on its own rank, straight from the inputs that it needs.

It takes one hop, and sums in rank order with one rounding. An AllReduce sends the whole array to
every peer, so it suits small messages.
"""

from msgengine.sw.schedule import Chunk, Schedule


def deliver(s: Schedule) -> None:
    for output, inputs in _needs(s).items():
        s.reduce(*inputs, to=output)


def exchange(s: Schedule) -> None:
    """In place, these outputs overwrite inputs that other ranks need, so everything waits aside."""
    if not s.in_place:
        return deliver(s)
    aside = {
        output: [s.copy(chunk, to=s.scratch(output.rank)) for chunk in inputs]
        for output, inputs in _needs(s).items()
        if inputs != [output]
    }
    for output, chunks in aside.items():
        s.reduce(*chunks, to=output)
    return None


def _needs(s: Schedule) -> dict[Chunk, list[Chunk]]:
    return {
        s.output(rank, block=block): [
            s.input(source, block=origin.block) for source in sorted(origin.ranks)
        ]
        for rank, origins in enumerate(s.wanted)
        for block, origin in enumerate(origins)
    }


all_reduce = all_to_all = all_to_all_v = send_recv = exchange
reduce_scatter = all_gather = broadcast = reduce = gather = scatter = deliver
