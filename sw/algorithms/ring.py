"""The ring: each rank sends only to the next.

It moves the least data possible, 2(n-1)/n of the array a rank, but takes 2(n-1) hops and rounds a
float sum at each of the first n-1.
"""

from msgengine.sw.schedule import ALL_REDUCE, Schedule


def all_reduce(ranks: int, in_place: bool) -> Schedule:
    """Part p is summed in the order of ranks p, p+1, ..., p-1, then handed round."""
    schedule = Schedule(ALL_REDUCE, ranks, parts=ranks, in_place=in_place)
    for part in range(ranks):
        first, *others = [(part + hop) % ranks for hop in range(ranks)]

        total = schedule.input(first, part)
        for rank in others:
            own = schedule.input(rank, part)
            total = schedule.reduce(total, own, to=schedule.output(rank, part))

        # The last rank has the sum. A rank that is alone still has to copy it to its output.
        for rank in [first, *others[:-1]]:
            total = schedule.copy(total, to=schedule.output(rank, part))
    return schedule
